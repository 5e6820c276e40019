"""The collector's time in each window, and the lines that set it off."""

from __future__ import annotations

import gc
from _operator import attrgetter
from itertools import chain, compress
from time import perf_counter

from ..context import Probe
from ..inspection.atomic import AtomicRead, have_type, obstacle
from ..inspection.snapshot import Snapshot
from ..wire import Collections, GcWindow, Line, Window
from .gc_timer import GcTimer

# The sampler waits for the GIL while a collection runs. If one ended this recently, its thread has not moved on.
_JUST_ENDED_S = 0.0015
_WORTH_A_LOOK_S = 0.005  # A look at the stacks costs about a hundredth of this.
_FUNCTION = frozenset([id(type(lambda: None))])
_METHOD = frozenset([id(type((lambda: None).__get__(0)))])


class GcWatcher:
    def __init__(self, probe: Probe, timer: GcTimer) -> None:
        self._probe = probe
        self.timer = timer
        self._sent = [(0, 0.0, 0.0)] * 2
        self._freed = _freed()
        self._placed_s = [0.0, 0.0]
        self._lines: list[tuple[Line | None, bool, float]] = []

    def tick(self, elapsed: float) -> None:
        """All the time since the last collection that was caught in this way goes to the line of this one."""
        latest = dict(self.timer.latest)
        is_explicit = latest["explicit"]
        unplaced_s = self.timer.seconds[is_explicit] - self._placed_s[is_explicit]
        if unplaced_s < _WORTH_A_LOOK_S or perf_counter() - latest["ended"] > _JUST_ENDED_S or obstacle():
            return
        snapshot = Snapshot()
        if latest["thread"] not in snapshot.threads:
            return
        stack = snapshot.stack(latest["thread"])
        callbacks = _code_of_callbacks(self.timer.jobs_callbacks)
        inside = [depth + 1 for depth, (code, _) in enumerate(stack) if id(code()) in callbacks]
        line = self._probe.places.user_place_in(stack[max(inside, default=0) :])
        self._placed_s[is_explicit] += unplaced_s
        self._lines.append((line, is_explicit, round(unplaced_s, 6)))

    def add_to(self, window: Window) -> None:
        window.gc = report = GcWindow(unhooked=not self.timer.is_installed())
        totals = self._totals()
        if totals != self._sent:
            freed = _freed()
            report.automatic, report.explicit = map(_since, self._sent, totals)
            report.freed, report.lines = freed - self._freed, self._lines
            report.threshold = max(self._probe.collector_hold.jobs_thresholds()[0], 0)
            self._sent, self._freed, self._lines = totals, freed, []

    def _totals(self) -> list[tuple[int, float, float]]:
        return list(zip(self.timer.counts, self.timer.seconds, self.timer.cpu_s, strict=True))


def _since(before: tuple[int, float, float], now: tuple[int, float, float]) -> Collections:
    seconds = round(max(now[1] - before[1], 0.0), 6)
    return Collections(now[0] - before[0], seconds, round(min(max(now[2] - before[2], 0.0), seconds), 6))


def _freed() -> int:
    return sum(generation["collected"] for generation in gc.get_stats())


def _code_of_callbacks(jobs_callbacks: list[object]) -> list[int]:
    """A thread hands over the GIL in a callback of the job's own, if it has one. That is not the line to blame."""
    read = AtomicRead()
    callbacks = read.hold(jobs_callbacks)
    methods = compress(callbacks, have_type(callbacks, _METHOD))
    callables = read.hold(chain(callbacks, map(attrgetter("__func__"), methods)))
    codes = read.keep(map(id, map(attrgetter("__code__"), compress(callables, have_type(callables, _FUNCTION)))))
    read.run()
    return codes
