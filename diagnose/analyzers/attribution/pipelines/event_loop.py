"""What the job's event loop does: wait for what is under way, or run one coroutine while the others cannot."""

import ast

import numpy as np
from msgspec import Struct

from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import State
from diagnose.recording.place import Place

OVERLAPPING = 1.5  # Waits under way at once. Fewer are one wait after another.
_TURN = "_run_once"
"""The function that makes one turn of the loop."""


class EventLoop(Struct, frozen=True):
    pending: Array
    """Coroutines that are ready, and timers and sockets that others wait for: the mean of each bucket."""
    idle: Array
    """Seconds in which it waits for the network or a timer."""
    started_at: Place | None
    calls: dict[tuple[Place, State], Array]
    """Seconds at the lines of its coroutines, computing or blocked."""
    callees: Totals[tuple[Place, str]]
    """Seconds in each Python function that those lines call."""

    @property
    def held(self) -> Array:
        """Seconds in which the loop waits: as it should, or in a blocking call while others are pending."""
        blocked = (seconds for (_, state), seconds in self.calls.items() if state == "io")
        return self.idle + sum(blocked, 0 * self.idle) * np.minimum(self.pending, 1)

    def pending_during(self, seconds: Array) -> float:
        return float(self.pending @ seconds / max(seconds.sum(), 1e-9))


def event_loop(view: Timeline) -> EventLoop | None:
    if "loop_pending" not in view.run.gauges or view.engine.has_graph:
        return None
    idle, started_at = np.zeros(view.n), None
    calls: dict[tuple[Place, State], Array] = {}
    callees: Totals[tuple[Place, str]] = Totals()
    for sample in (sample for thread in view.drivers for sample in thread.samples):
        stack = view.stack(sample.stack)
        functions = [place.function for place in stack]
        if _TURN not in functions or sample.state not in ("compute", "io"):
            continue
        turn = functions.index(_TURN)
        started_at = started_at or own_line(stack[:turn])
        if line := _coroutine_line(view, stack[turn:]):
            calls[line, sample.state] = calls.get((line, sample.state), 0.0) + view.sum([sample.when])
            for callee in stack[stack.index(line) + 1 :][:1]:
                callees[line, callee.function] += sample.seconds
        elif sample.state == "io" and functions[-1] == "select":
            idle += view.sum([sample.when])
    pending = view.levels(view.sum([view.run.gauges["loop_pending"]]))
    return EventLoop(pending, idle, started_at, calls, callees)


def _coroutine_line(view: Timeline, stack: list[Place]) -> Place | None:
    """The innermost line in an `async def`, since only there can a call be awaited."""
    for place in reversed(stack):
        statement = statement_at(view.run, place) if place.user else None
        if statement and isinstance(statement.function, ast.AsyncFunctionDef):
            return place
    return own_line(stack)
