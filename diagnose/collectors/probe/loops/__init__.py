"""Watches the job's loops, its solvers and what its objects lose on their way to another process."""

from __future__ import annotations

from .crossings import CrossingWatcher
from .readings import LoopReader
from .solvers import SolverWatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..snapshot import Frame


class LoopWatcher:
    def __init__(self, probe: Any) -> None:
        self._probe = probe
        self._reader = LoopReader(probe)
        self._solvers = SolverWatcher(probe)
        self._crossings = CrossingWatcher(probe)

    def sample(self, thread_id: int, stack: list[Frame], elapsed_s: float) -> None:
        self._reader.sample(thread_id, stack, elapsed_s)

    def end_tick(self) -> None:
        self._reader.end_tick()

    def wants_close_look(self) -> bool:
        """Whether the next sample should come soon, whatever the last one cost."""
        return self._reader.wants_close_look()

    def has_read(self) -> bool:
        """Whether a loop's numbers were read since the last call."""
        return self._reader.has_read()

    def drain(self) -> list[dict[str, Any]]:
        return self._reader.drain() + self._solvers.drain()

    def reset(self) -> None:
        """In a forked child: what the parent has seen is the parent's to report."""
        self._reader = LoopReader(self._probe)
        self._solvers.reset()
        self._crossings.reset()

    def close(self) -> None:
        self._solvers.close()
        self._crossings.close()
        self.reset()
