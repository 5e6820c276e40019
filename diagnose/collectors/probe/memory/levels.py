"""The memory of this process at each sample, and a survey of its variables whenever it has grown by much."""

from __future__ import annotations

import os
import sys
from time import perf_counter, thread_time

from ..context import Probe
from ..cpython import small_file_reader
from ..inspection.atomic import obstacle
from ..wire import Holding, MemoryWindow, Window
from .climb import Climb
from .holders import survey

_FIRST_SURVEY_BYTES = 30_000_000  # Less growth is no finding.
_MODULE_BYTES = 100_000  # About what an imported module takes. No variable of the job's holds that.
_NEXT_SURVEY_GROWTH = 0.25  # So that their number follows the logarithm of the memory.
_SETTLING_S = 1.0  # What is being loaded gets its name only afterwards, so a survey is followed by one more.
_LEAST_PAUSE_S = 0.3
_SURVEY_BUDGET = 0.01  # Of one core, while memory grows.
_NEVER = float("inf")


class LevelWatcher:
    def __init__(self, probe: Probe, statm_at_fork: str) -> None:
        self._probe = probe
        self._read = small_file_reader()
        self._page_bytes = os.sysconf("SC_PAGE_SIZE")
        _, self._inherited = self._bytes_of(statm_at_fork)
        self._survey_at_bytes: float = self._inherited + _FIRST_SURVEY_BYTES
        self._inherited_modules = len(sys.modules) if statm_at_fork else 0
        self._not_before = perf_counter() + _LEAST_PAUSE_S
        self._settled_at = _NEVER
        self._climb = Climb(probe)
        self._open_window()

    def tick(self, elapsed: float) -> None:
        resident, anonymous = self._bytes_of(self._read(b"/proc/self/statm"))
        self._seconds += elapsed
        self._resident += resident * elapsed
        self._anonymous += anonymous * elapsed
        for account in list(self._probe.accounts.values()):
            if (task := account.task) is not None:
                self._task_peaks[task] = max(self._task_peaks.get(task, 0), resident)
        data = anonymous - (len(sys.modules) - self._inherited_modules) * _MODULE_BYTES
        if anonymous:
            self._climb.note(data, elapsed)
        now, has_grown = perf_counter(), data >= self._survey_at_bytes
        if now >= self._not_before and (has_grown or now >= self._settled_at) and self._survey():
            self._settled_at = now + _SETTLING_S if has_grown else _NEVER
            self._survey_at_bytes = data + max(anonymous * _NEXT_SURVEY_GROWTH, _FIRST_SURVEY_BYTES)

    def add_to(self, window: Window) -> None:
        if self._resident:
            means = int(self._resident / self._seconds), int(self._anonymous / self._seconds)
            window.memory = MemoryWindow(*means, self._inherited, self._task_peaks, self._holdings)
        self._open_window()

    def _open_window(self) -> None:
        self._seconds = self._resident = self._anonymous = 0.0
        self._task_peaks: dict[str, int] = {}
        self._holdings: list[Holding] = []

    def _bytes_of(self, statm: str | bytes) -> tuple[int, int]:
        """The resident bytes, and those of them that belong neither to a file nor to shared memory."""
        pages = statm.split()
        if not pages:  # It was not read, or the job has used up its descriptors.
            return 0, 0
        resident, mapped = int(pages[1]), int(pages[2])
        return resident * self._page_bytes, (resident - mapped) * self._page_bytes

    def _survey(self) -> bool:
        self._not_before = _NEVER  # One that fails or is not safe is not tried again.
        if obstacle():
            return False
        began = thread_time()
        holdings = survey(self._probe.places, self._probe.worker_namespaces())
        pause_s = (thread_time() - began) / _SURVEY_BUDGET
        if holdings is None:
            self._not_before = perf_counter() + pause_s * 4  # Such tries may go on for ever, so they get less.
            return False
        self._holdings, self._not_before = holdings, perf_counter() + max(pause_s, _LEAST_PAUSE_S)
        return True
