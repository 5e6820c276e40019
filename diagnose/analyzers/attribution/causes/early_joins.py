"""Code that waits for each process or thread, or for its result, right after it starts it."""

import ast
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from diagnose.analyzers.attribution.calling_loop import CallingLoop, calling_loop
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.timeline import Timeline

_BLURRED = 1.4  # Lanes at once. Samples see a thread end and the next begin only roughly.
_LEAST_WORKERS = 4  # Fewer are steps of the job, which may depend on each other, unless they run one function.


class EarlyJoin(NamedTuple):
    wait: Statement
    start: Statement
    caller: CallingLoop | None
    """Where the loop is, unless it is around `wait`."""

    @property
    def joined(self) -> str:
        """The job's name for the process or thread, if the loop itself starts and joins it."""
        starting, joining = _start_in(self.start), self.wait.call("join")
        is_plain = starting and joining and starting.receiver == joining.receiver and not self.caller
        return joining.receiver if is_plain and joining else ""


def early_join(view: Timeline) -> EarlyJoin | None:
    are_alike = len(view.groups) == 1 and view.task_count > 1
    if not _is_one_by_one(view) or len(view.run.workers) < (2 if are_alike else _LEAST_WORKERS):
        return None
    wait = _longest_wait(view)
    if not wait or _has_time_limit(wait):
        return None
    for start in [*_starts_above(wait), *_starts_in_helpers(view, wait)]:
        helpers = (call for call in wait.calls if call.name == start.place.function)
        is_in_loop = bool(wait.loops) or any(wait.repeats(call.node) for call in helpers)
        found = EarlyJoin(wait, start, None if is_in_loop else calling_loop(view, wait.place))
        if (is_in_loop or found.caller) and (found.joined or _starts_workers(view, start)):
            return found
    return None


def joined_in_a_row(view: Timeline) -> list[Statement]:
    """With no loop: the joins that stand between the starts of processes which run one function."""
    places = sorted((entry.place for entry in view.pool_starts if entry.place), key=lambda place: place.line)
    if len(view.groups) != 1 or not 1 < len(places) == len(view.run.workers) or not _is_one_by_one(view):
        return []
    starts = [statement_at(view.run, place) for place in places]
    joins = [first and second and _join_between(first, second) for first, second in pairwise(starts)]
    return [join for join in joins if join] if all(joins) else []


def _is_one_by_one(view: Timeline) -> bool:
    return view.peak_lanes == 1 or bool(view.lanes.sum() < _BLURRED * view.widths[view.lanes > 0].sum())


def _join_between(first: Statement, second: Statement) -> Statement | None:
    """None if more happens there than that the next process is made: it may be given the first one's result."""
    started, made, between = _start_in(first), _start_in(second), second.previous
    if not (started and made and between) or started.receiver == made.receiver:
        return None
    if between.target == made.receiver:
        between = between.previous
    joining = between and between.call("join")
    is_plain = joining and joining.receiver == started.receiver and not joining.arguments
    return between if is_plain and between and between.previous and between.previous.node is first.node else None


def _has_time_limit(wait: Statement) -> bool:
    """A worker that runs alone can be timed and ended. One in a pool cannot."""
    return any(call.arguments for call in wait.calls if call.name in ("join", "get", "poll", "wait"))


def _starts_workers(view: Timeline, start: Statement) -> bool:
    """Timers and progress bars have a `start` too. Only that of a process is recorded."""
    if view.uses_threads:
        return not view.submissions
    return any(entry.place and line_of(entry.place) == line_of(start.place) for entry in view.pool_starts)


def _longest_wait(view: Timeline) -> Statement | None:
    """Of a loop that asks again and again whether the worker has ended, that loop."""
    waits = seconds_by_line(view, view.drivers, "queue_wait", "lock_wait", "io").most_common(1)
    statement = statement_at(view.run, waits[0][0]) if waits else None
    if not statement:
        return None
    polling = next((loop for loop in statement.loops[:1] if isinstance(loop.node, ast.While)), None)
    if polling and polling.call("is_alive"):
        return polling
    return None if statement.call("sleep") else statement  # A pause between starts sets a pace on purpose.


def _start_in(statement: Statement) -> Call | None:
    call = statement.call("start") if isinstance(statement.node, ast.Expr) else None
    return call if call and call.receiver and not call.arguments else None


def _starts_above(wait: Statement) -> Iterator[Statement]:
    """In the same pass of its loop, or the same call of its function. The nearest comes first."""
    for block in (wait, *takewhile(lambda block: block not in wait.loops, wait.enclosing)):
        earlier = block.previous
        while earlier:
            if _start_in(earlier):
                yield earlier
            earlier = earlier.previous


def _starts_in_helpers(view: Timeline, wait: Statement) -> Iterator[Statement]:
    """As in `launch(item).join()`."""
    called = {call.name for call in wait.calls}
    places = (entry.place for entry in view.pool_starts if entry.calls > 1)
    starts = (statement_at(view.run, place) for place in places if place and place.function in called)
    return (start for start in starts if start and _start_in(start))
