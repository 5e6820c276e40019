"""How much more rarely to sample on a machine with far more running threads than cores.

Each process then gets a sliver of a core, and samples at the usual pace would take much of that.
"""

from __future__ import annotations

from os import cpu_count

from ..machine import read_small

_USUAL_PER_CORE = 4  # Workers, their helper threads and some other program.
_MOST_STRETCH = 8
_LONGEST_TICK_S = 1.5  # The analyzers take a thread that is silent for much longer to have ended.
_EVERY_S = 1.0


class Crowding:
    def __init__(self, with_proc: bool) -> None:
        self._cores = cpu_count() or 1
        self._due_at = 0.0 if with_proc else float("inf")
        self._stretch = 1.0

    def stretched(self, tick_s: float, now: float) -> float:
        if now >= self._due_at:
            self._due_at = now + _EVERY_S
            self._stretch = min(max(running_threads() / (self._cores * _USUAL_PER_CORE), 1.0), _MOST_STRETCH)
        return min(tick_s * self._stretch, _LONGEST_TICK_S)


def running_threads() -> int:
    """Of the whole machine, with those that wait for a core. 0 if that is not known."""
    running = read_small("/proc/loadavg").partition("/")[0].rpartition(" ")[2]
    return int(running) if running.isdecimal() else 0
