"""Coroutines that were started together, but do all their waiting inside one lock."""

import ast

from diagnose.analyzers.advice.awaiting import statements_run_by
from diagnose.analyzers.advice.locks import lock_makers, lock_name
from diagnose.analyzers.attribution.pipelines.event_loop import OVERLAPPING, EventLoop
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import event_loop_profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.words import percent, seconds

_AT_ONCE = 10  # Few servers mind this many.


def behind_one_lock(view: View, loop: EventLoop) -> Finding | None:
    """A coroutine that waits for a lock is on no stack and is not pending, so the source must tell."""
    start = statement_at(view.run, loop.started_at)
    if start is None or not 0 < loop.pending_during(loop.idle) < OVERLAPPING:
        return None
    statements = statements_run_by(start)
    if not any(each.call(*event_loop_profile().event_loop.spawning) for each in statements):
        return None
    for taking in filter(_holds_all_awaits, statements):
        if made := _lock_of_one(taking):
            return _finding(view, loop, taking, *made)
    return None


def _holds_all_awaits(taking: Statement) -> bool:
    """A lock that only spaces out the starts leaves the waits after it free to overlap."""
    if not isinstance(taking.node, ast.AsyncWith) or not taking.function:
        return False
    inside, in_function = (
        [node for node in ast.walk(block) if isinstance(node, ast.Await)] for block in (taking.node, taking.function)
    )
    return bool(inside) and len(inside) == len(in_function)


def _lock_of_one(taking: Statement) -> tuple[Statement, Call] | None:
    for made, call in lock_makers(taking, "Lock", "Semaphore", "BoundedSemaphore"):
        limit = call.argument("value", 0)
        if limit is None or made.constant(limit) == 1:
            return made, call
    return None


def _finding(view: View, loop: EventLoop, taking: Statement, made: Statement, call: Call) -> Finding:
    idle_s, name = float(loop.idle.sum()), lock_name(taking)
    evidence = [
        f"`{name}` lets in one coroutine at a time, and they do all their waiting inside it. The event loop had "
        f"nothing to do for {seconds(idle_s)}, {percent(idle_s / view.wall_s)} of the run."
    ]
    if call.name == "Lock":
        remedy = Remedy("shorten-lock", None, taking.place)
        advice = f"Move the `await` above this block, and hold `{name}` only for the step that changes shared data."
    else:
        remedy = Remedy("raise-limit", None, made.place, _AT_ONCE)
        advice = f"If what it guards can take more at once, raise the limit.\n{call.with_keyword('value', _AT_ONCE, 0)}"
    finding = Finding("lock-contention", "Coroutines queue up for a lock", evidence, advice, remedy=remedy)
    finding.place, finding.lost_s, finding.spans = remedy.place, idle_s, view.spans(loop.idle)
    return finding
