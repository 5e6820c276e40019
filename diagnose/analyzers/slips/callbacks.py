"""A slow callback. The one thread that collects the results runs it, and takes no other result meanwhile."""

from diagnose.analyzers.attribution.causes.driver_work import own_samples, takes_results
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import seconds


def slow_callback(view: View, lost: Array) -> Slip | None:
    samples = (sample for thread, sample in own_samples(view) if takes_results(thread))
    by_stack = Totals.of((sample.stack, sample.seconds) for sample in samples if own_line(view.stack(sample.stack)))
    if not (by_stack and view.groups and view.engine.has_callbacks):
        return None
    stack = view.stack(by_stack.most_common(1)[0][0])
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
