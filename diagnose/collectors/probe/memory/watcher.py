"""Starts the watchers of memory and of the collector, once a process has lived long enough to need them."""

from __future__ import annotations

from ..context import Probe, Watcher
from ..cpython import HAS_CTYPES
from ..machine import read_small
from ..wire import Window
from .gc_timer import GcTimer
from .gc_watcher import GcWatcher
from .levels import LevelWatcher

_LEAST_AGE_S = 0.05  # A process that ends sooner neither leaks nor collects enough to matter.


class MemoryWatcher:
    def __init__(self, probe: Probe, late: bool) -> None:
        self._probe = probe
        self._parts: list[Watcher] = []
        self._age_s = 0.0
        self._statm_at_fork = ""
        self.timer = GcTimer()
        # A job that has been running may hold the list of callbacks already, so it cannot be given another.
        self.timer.install(hidden=not late)
        probe.watchers.append(self)

    def reset_in_child(self) -> None:
        self._parents_parts = self._parts  # To free them, the child would have to copy their pages.
        self._parts, self._age_s = [], 0.0
        self.timer.reset()
        if self._probe.with_proc:
            self._statm_at_fork = read_small("/proc/self/statm")

    def tick(self, elapsed: float) -> None:
        self._age_s += elapsed
        if not self._parts and self._age_s >= _LEAST_AGE_S:
            self._start()
        for part in self._parts:
            part.tick(elapsed)

    def add_to(self, window: Window) -> None:
        for part in self._parts:
            part.add_to(window)

    def _start(self) -> None:
        self._parts.append(GcWatcher(self._probe, self.timer))
        if HAS_CTYPES and self._probe.with_proc:
            self._parts.append(LevelWatcher(self._probe, self._statm_at_fork))
