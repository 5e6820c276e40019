"""Pauses between the tries of a call that fails. More workers would only make more tries."""

import ast
import re

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import own_line, seconds_by_stack
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import percent, seconds
from diagnose.recording.place import Place

_MOSTLY = 0.5  # Of all waiting. With less, the calls themselves are the larger part.
_SAVED = 0.9  # Some tries will still fail.
_COUNTER = re.compile("attempt|retr[yi]|tries|backoff", re.IGNORECASE)
_LIBRARY_PAUSES = re.compile(r"/(tenacity/nap|backoff/_sync|retry/api|retrying|urllib3/util/retry)\.py$")
_MANY_LANES = 4  # Few servers refuse fewer callers than this.


def pauses_to_retry(view: View) -> Slip | None:
    waits = seconds_by_stack(view.lane_owners, "io")
    pauses = {stack: waited_s for stack, waited_s in waits.items() if _is_pause(view, view.stack(stack))}
    paused_s = sum(pauses.values())
    if paused_s <= _MOSTLY * view.total("io") or not pauses:
        return None
    place = Totals.of((own_line(view.stack(stack)), each) for stack, each in pauses.items()).most_common(1)[0][0]
    who, whose = ("Tasks", "their") if view.run.workers else ("The job", "its")
    share = percent(min(paused_s / max(view.total("io", "compute"), 1e-9), 1.0))
    evidence = f"{who} slept for {seconds(paused_s)}, {share} of {whose} time, between a failed try and the next one."
    advice = "Find out why the tries fail: print each error."
    if view.peak_lanes >= _MANY_LANES:
        advice += f" If a server refuses {view.peak_lanes} calls at once, use fewer workers: more would make it worse."
    advice += " If the failures are brief and cannot be helped, begin with a pause that is ten times shorter."
    place = place or view.main_place  # A decorator that retries stands above the user's function in the stack.
    remedy = Remedy("retry-less", "slow-line", place, stacks=tuple((stack, _SAVED) for stack in pauses))
    lost = view.losses.series("io") * min(paused_s / view.total("io"), 1.0) + view.shape.straggling
    return Slip(lost, remedy, "Calls fail, and the job sleeps before it tries again", [evidence], advice)


def _is_pause(view: View, stack: list[Place]) -> bool:
    if not stack:
        return False
    if not stack[-1].user:
        return bool(_LIBRARY_PAUSES.search(stack[-1].file.replace("\\", "/")))
    statement = statement_at(view.run, stack[-1])
    is_sleep = statement and isinstance(statement.node, ast.Expr) and statement.call("sleep")
    return bool(statement and is_sleep and statement.loops and _follows_failure(statement))


def _follows_failure(pause: Statement) -> bool:
    """A loop that asks until a remote job is done also sleeps, but it counts no tries and catches no error."""
    loop = pause.loops[0].node
    exits = [node for node in ast.walk(loop) if isinstance(node, ast.Return | ast.Break)]
    handlers = (node for node in pause.excerpt.ancestors(pause.node) if isinstance(node, ast.ExceptHandler))
    if handler := next((each for each in handlers if each.lineno > loop.lineno), None):
        return not re.search("Empty|Full", ast.unparse(handler.type or handler))  # That is a wait at a queue.
    # A pause that comes before the first way out is made by every call.
    is_after_exit = any(node.lineno < pause.node.lineno for node in exits)
    is_conditional = bool(exits) and pause.enclosing[0].node is not loop
    return (is_after_exit or is_conditional) and any(map(_COUNTER.search, names_in(loop, ast.Store)))
