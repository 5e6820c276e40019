"""Which threads wait for a lock inside compiled code, such as that of a random generator or a database connection.

No stack shows such a lock, and threads also wait in that way for a library's own threads or for work. So it counts
only among threads that stand in one function and together use just the one core which a lock would leave them, and
only at a line where one of them often runs, too. A library with one lock for all its calls needs neither.
"""

from __future__ import annotations

from ..inspection.places import Places
from ..inspection.positions import is_taking_item
from ..inspection.snapshot import Snapshot
from ..wire import Line
from .kernel_waits import MUTEX, RUNNING, KernelWaits

_FEWEST_CORES, _MOST_CORES = 0.7, 1.35  # Tasks also do a little outside the lock.
_MOST_LINES = 1_000
# A thread that wakes from a wait for work also runs at that line, but only for some microseconds.
_FEWEST_RUNS, _LEAST_RUNS_PER_WAIT = 2, 0.2
_UNDER_ONE_LOCK = "/h5py/"

Thread = tuple[int, int, float]
"""Python's id, the system's id, and the CPU time since the last sample."""


class InnerLocks:
    def __init__(self, kernel: KernelWaits, places: Places) -> None:
        self._kernel, self._places = kernel, places
        self._runs: dict[Line, int] = {}
        self._waits: dict[Line, int] = {}
        """The samples that found a thread running, or waiting, at each line."""

    def roles(self, threads: list[Thread], snapshot: Snapshot, elapsed: float) -> dict[int, str]:
        """By the system's id: "mutex" at such a lock, "idle" in a wait for work, and "holding" beside either."""
        lines: dict[int, Line] = {}
        by_function: dict[tuple[str, str], dict[int, float]] = {}
        for ident, native_id, cpu_s in threads:
            if ident in snapshot.threads:
                code, offset = snapshot.top(ident)
                line = lines[native_id] = self._places.code(code).place(offset)
                by_function.setdefault((line[0], line[2]), {})[native_id] = cpu_s
        groups = list(by_function.values())
        if any(_UNDER_ONE_LOCK in file for file, _ in by_function):
            groups = [{thread: cpu_s for peers in groups for thread, cpu_s in peers.items()}]
        roles: dict[int, str] = {}
        for peers in groups:
            if len(peers) > 1 and _FEWEST_CORES * elapsed < sum(peers.values()) < _MOST_CORES * elapsed:
                roles |= self._roles_of(self._kernel.of(peers), lines)
        # In `pack(todo.get())` threads both run and wait at one line, but what they wait for is work.
        at_locks = ((ident, thread) for ident, thread, _ in threads if roles.get(thread) == "mutex")
        return roles | {thread: "idle" for ident, thread in at_locks if is_taking_item(*snapshot.top(ident))}

    def _roles_of(self, waits: dict[int, int], lines: dict[int, Line]) -> dict[int, str]:
        running = [thread for thread, wait in waits.items() if wait == RUNNING]
        waiting = [thread for thread, wait in waits.items() if wait == MUTEX]
        _count(self._runs, {lines[thread] for thread in running})
        _count(self._waits, {lines[thread] for thread in waiting})
        is_held = any(_UNDER_ONE_LOCK in lines[thread][0] for thread in running)
        roles = {thread: "mutex" if is_held or self._often_runs(lines[thread]) else "idle" for thread in waiting}
        return roles | dict.fromkeys(running if waiting else (), "holding")

    def _often_runs(self, line: Line) -> bool:
        return self._runs.get(line, 0) >= max(_FEWEST_RUNS, _LEAST_RUNS_PER_WAIT * self._waits.get(line, 0))


def _count(counts: dict[Line, int], lines: set[Line]) -> None:
    for line in lines:
        if line in counts or len(counts) < _MOST_LINES:
            counts[line] = counts.get(line, 0) + 1
