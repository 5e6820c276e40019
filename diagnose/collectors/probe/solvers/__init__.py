"""Counts the calls of libraries' solvers that ran to their limit. Each library has a module of its name here."""

from __future__ import annotations

import _thread
from types import FrameType

from ..context import Probe
from ..hooking.libraries import when_libraries_load
from ..inspection.objects import number
from ..loop_records import Solved
from ._calls import Calls, Outcome

_MAX_TALLIES = 200
_MAX_MESSAGE = 200
_SEND_AT_ONCE_S = 0.02


class SolverWatcher:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._tallies: dict[tuple[object, ...], Solved] = {}
        self._calls = Calls(probe, self._count)
        when_libraries_load(probe.imports, globals(), lambda library: library.install(self._calls))

    def reset(self) -> None:
        self._tallies = {}
        self._calls.reset()

    def drain(self) -> list[Solved]:
        taken = [self._tallies.pop(key, None) for key in list(self._tallies)]
        return [tally for tally in taken if tally]

    def _count(self, outcome: Outcome, seconds: float, frame: FrameType | None) -> None:
        caller = self._probe.places.user_place(frame)
        task = self._probe.current_task_name()
        thread = _thread.get_ident()
        key = outcome.name, caller, task, thread
        # Out of the table while it changes, so that `drain` cannot take half an update.
        tally = self._tallies.pop(key, None)
        if tally is None:
            if len(self._tallies) >= _MAX_TALLIES:
                return
            tally = Solved(outcome.name, outcome.limit_name, thread, outcome.by_library, caller, task)
        _add(tally, outcome, seconds)
        if seconds > _SEND_AT_ONCE_S:
            self._probe.send(tally)  # A pool may end this worker before the next flush.
        else:
            self._tallies[key] = tally


def _add(tally: Solved, outcome: Outcome, seconds: float) -> None:
    tally.calls += 1
    tally.seconds += seconds
    tally.warned += outcome.warned
    if outcome.capped:
        tally.capped += 1
        tally.capped_s += seconds
        tally.capped_iterations += _as_count(outcome.iterations) or 0
    if outcome.capped or (outcome.warned and not tally.capped):
        tally.limit_name = outcome.limit_name
        tally.limit = _as_count(outcome.limit)
        tally.message = outcome.message.strip().partition("\n")[0][:_MAX_MESSAGE]
        if outcome.tolerance is not None:
            tally.tolerance = number(outcome.tolerance)


def _as_count(value: float | None) -> int | None:
    """Solvers also take `1e4` as a limit, and -1 or infinity for none."""
    if value is not None and 0 <= value < 2**62:
        return int(value)
    return None
