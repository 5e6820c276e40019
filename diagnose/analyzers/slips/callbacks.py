"""A slow callback. The one thread that collects the results runs it, and takes no other result meanwhile."""

import ast

from diagnose.analyzers.attribution.causes.driver_work import own_samples
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place


def slow_callback(view: View, lost: Array) -> Slip | None:
    samples = (sample for thread, sample in own_samples(view) if thread.role == "collector")
    by_stack = Totals.of((sample.stack, sample.seconds) for sample in samples if own_line(view.stack(sample.stack)))
    if not (by_stack and view.groups):
        return None
    stack = view.stack(by_stack.most_common(1)[0][0])
    if _is_generator(view, next(place for place in stack if place.user)):
        return None
    name = next((place.function for place in stack if place.user and place.function.isidentifier()), "")
    callback = f"`{name}`" if name else "the callback"
    evidence = (
        f"One thread of the main process runs {callback} on each result, and takes no other result meanwhile. "
        f"That took {seconds(sum(by_stack.values()))} in all."
    )
    advice = (
        f"Do the slow step of {callback} at the end of `{view.groups[0].name}`, so that the workers share it. If it "
        "must stay in the main process, only keep each result in a list here, and handle many at once."
    )
    remedy = Remedy("lighten-callback", "driver-work", own_line(stack))
    return Slip(lost, remedy, "A callback holds up the results", [evidence], advice)


def _is_generator(view: View, outermost: Place) -> bool:
    """Some engines also draw the next task's input in that thread."""
    statement = statement_at(view.run, outermost)
    nodes = ast.walk(statement.function) if statement and statement.function else ()
    return outermost.function == "<genexpr>" or any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)
