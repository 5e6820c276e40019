"""Tells when a process's memory is on its way to a new high. A trend needs more samples than a steady level does."""

from __future__ import annotations

from ..context import Probe

_STEP_BYTES = 8_000_000  # Half the least growth that can be a leak.
_LULL = 0.25  # Of the process's age. So the number of climbs follows its logarithm.


class Climb:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._high: int | None = None
        self._age_s = 0.0
        self._rose_at_s = 0.0

    def note(self, level: int, elapsed: float) -> None:
        self._age_s += elapsed
        if self._high is None:
            self._high = level
        if level < self._high + _STEP_BYTES:
            return
        if self._age_s - self._rose_at_s > _LULL * self._age_s:
            self._probe.sample_afresh()
        self._probe.keep_sampling()
        self._high, self._rose_at_s = level, self._age_s
