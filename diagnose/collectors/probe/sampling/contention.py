"""How much time a thread loses while it computes, waiting for the GIL or a core.

Threads that fight for the GIL often let the sampler in only at a brief write or sleep. Without this, that call would
get all the time that the thread was off its core since the sample before.
"""

from __future__ import annotations

Position = tuple[int, int, str, str]
"""Phase, stack, purpose and instruction."""


class Contention:
    def __init__(self) -> None:
        self.position: Position | None = None
        """Where the thread last computed."""
        self._rates = (0.0, 0.0)
        """Seconds lost for each second of CPU time. The lower counts, since one tick may hide a sleep."""

    def learn(self, position: Position, cpu: float, off: float) -> None:
        """From a tick that began and ended in plain bytecode."""
        if cpu > 0:
            self.position, self._rates = position, (self._rates[1], off / cpu)

    def fade(self) -> None:
        """After a tick with no sample in plain bytecode: the thread may have gone on to other work."""
        self._rates = (self._rates[0] / 2, self._rates[1] / 2)

    def lost_s(self, phase: int, cpu: float) -> float:
        return cpu * min(self._rates) if self.position and self.position[0] == phase else 0.0
