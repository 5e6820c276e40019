"""A main process that sleeps: between its questions whether the workers are done, or between its submissions."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place

_WAITING_FORMS = {
    "ready": "wait",
    "done": "result",
    "running": "result",
    "is_alive": "join",
    "empty": "get",
    "poll": "wait",
    "is_set": "wait",
}


def sleeping_driver(view: View, place: Place | None, lost: Array) -> Slip | None:
    """`place` is the line at which the workers mostly waited for it."""
    statement = statement_at(view.run, place)
    call = statement.call("sleep") if statement and isinstance(statement.node, ast.Expr) else None
    if not (place and statement and call and statement.loops):
        return None
    samples = [sample for thread in view.drivers for sample in thread.samples if sample.state == "io"]
    samples = [sample for sample in samples if own_line(view.stack(sample.stack)) == place]
    slept = f"The main process slept here for {seconds(sum(sample.seconds for sample in samples))} in all"
    if question := _question_of(statement.loops[0]):
        evidence = f"{slept}. The workers finish during a sleep, and get nothing new until it ends."
        advice = (
            f"Do not ask `{question}()` in a loop. Call `{_WAITING_FORMS[question]}()` in its place: that returns as "
            "soon as the work is done. If the loop has other things to do, sleep for only 0.01 s."
        )
    elif _submits(view, statement.loops[0]):
        evidence = f"{slept}, between the calls that hand out work."
        advice = (
            "Tasks wait in a queue until a worker is free, so delete this pause, unless a server needs it. If it "
            "stands in for a slow step, move that step into the tasks."
        )
    else:
        return None
    remedy = Remedy("stop-sleeping", "slow-line", place, stacks=tuple((sample.stack, 1.0) for sample in samples))
    return Slip(lost, remedy, "The main process sleeps while the workers are idle", [evidence], advice)


def _question_of(loop: Statement) -> str | None:
    calls = calls_in(loop.node) if isinstance(loop.node, ast.While) else []
    asked = (called_name(call) for call in calls if not call.args and isinstance(call.func, ast.Attribute))
    return next((name for name in asked if name in _WAITING_FORMS), None)


def _submits(view: View, loop: Statement) -> bool:
    if not view.engine.has_tasks:  # No hook sees a queue between threads.
        return any(called_name(call) == "put" for call in calls_in(loop.node))
    places = (entry.place for entry in view.submissions if entry.place and entry.place.file == loop.place.file)
    return any(loop.node.lineno <= place.line <= (loop.node.end_lineno or 0) for place in places)
