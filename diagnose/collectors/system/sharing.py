"""How much of each process's memory other processes share, so that no page is counted twice."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from diagnose.collectors.probe.machine import has_proc
from diagnose.collectors.system.polling import Poll
from diagnose.collectors.system.readings import SharingReading

# The kernel walks every page for a reading, which takes about 15 ms per GB. Sharing changes most just after a
# process has started, so the pauses grow with the age of the youngest.
_PAUSE_PER_AGE = 0.6
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.4, 30.0
_BUDGET = 0.01
_LITTLE_BYTES = 8_000_000  # About what a bare interpreter passes on to a fork.
_LIBRARIES_BYTES = 64_000_000  # Mapped files beyond this are taken for data.


class _Mapped(NamedTuple):
    file_bytes: int
    """With shared memory."""
    shared_data_bytes: int


class SharingSampler:
    def __init__(self, processes: Callable[[], list[psutil.Process]], note: Callable[[SharingReading], None]) -> None:
        self._processes = processes
        self._note = note
        self._pids: set[int] = set()
        self._last: dict[int, _Mapped] = {}
        self._changed_at = self._due_at = time.monotonic()
        self.poll = Poll(
            "reading shared memory", self._read_if_due, 0.2, budget=_BUDGET, due_s=0.2, longest_s=0.8, strict=True
        )

    def _read_if_due(self) -> None:
        processes, now = self._processes(), time.monotonic()
        pids = {process.pid for process in processes}
        if pids - self._pids:
            self._changed_at = self._due_at = now
        if pids != self._pids:
            self._last.clear()
        self._pids = pids
        if now < self._due_at or len(processes) < 2 or not has_proc():
            return
        pause_s = (now - self._changed_at) * _PAUSE_PER_AGE
        self._due_at = now + min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        if not all(map(self._is_settled, processes)):
            for process in processes:
                self._read(process)

    def _read(self, process: psutil.Process) -> None:
        with contextlib.suppress(psutil.Error, OSError):
            memory = process.memory_full_info()
            if memory.pss:  # A process that is just ending has no pages left.
                self._note(SharingReading(time.time(), process.pid, memory.rss, memory.pss, memory.uss))
                beyond_libraries = memory.rss - memory.uss - min(memory.shared, _LIBRARIES_BYTES)
                self._last[process.pid] = _Mapped(memory.shared, beyond_libraries)

    def _is_settled(self, process: psutil.Process) -> bool:
        """It shares little that it could yet copy, and maps as much of files as it did."""
        last = self._last.get(process.pid)
        if last is None or last.shared_data_bytes > _LITTLE_BYTES:
            return False
        try:
            return bool(abs(process.memory_info().shared - last.file_bytes) < _LITTLE_BYTES)
        except (psutil.Error, OSError):
            return False
