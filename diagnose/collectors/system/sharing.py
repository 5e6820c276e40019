"""How much of each process's memory other processes share, so that no page is counted twice."""

import contextlib
import time
from collections.abc import Callable

import psutil

from diagnose.collectors.probe.machine import has_proc
from diagnose.collectors.system.polling import Poll
from diagnose.collectors.system.readings import SharingReading

# The kernel walks every page for a reading, which takes about 15 ms per GB. Sharing changes most just after a
# process has started, so the pauses grow with the age of the youngest.
_PAUSE_PER_AGE = 0.6
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.4, 30.0
_BUDGET = 0.01


class SharingSampler:
    def __init__(self, processes: Callable[[], list[psutil.Process]], note: Callable[[SharingReading], None]) -> None:
        self._processes = processes
        self._note = note
        self._pids: set[int] = set()
        self._changed_at = self._due_at = time.monotonic()
        self.poll = Poll(
            "reading shared memory", self._read_if_due, 0.2, budget=_BUDGET, due_s=0.2, longest_s=0.8, strict=True
        )

    def _read_if_due(self) -> None:
        processes, now = self._processes(), time.monotonic()
        pids = {process.pid for process in processes}
        if pids - self._pids:
            self._changed_at = self._due_at = now
        self._pids = pids
        if now < self._due_at or len(processes) < 2 or not has_proc():
            return
        pause_s = (now - self._changed_at) * _PAUSE_PER_AGE
        self._due_at = now + min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        for process in processes:
            with contextlib.suppress(psutil.Error, OSError):
                memory = process.memory_full_info()
                if memory.pss:  # A process that is just ending has no pages left.
                    self._note(SharingReading(time.time(), process.pid, memory.rss, memory.pss, memory.uss))
