"""How fast the machine is just now. On a shared host the same code can need half as much CPU time again."""

import time
from statistics import harmonic_mean

_STEPS = 3000
"""About 0.1 ms."""
_FEWEST_READINGS = 5


class Calibration:
    """Times a fixed piece of work. Recordings are compared by it, so the work must never change."""

    def __init__(self) -> None:
        self._readings: list[float] = []

    def read(self) -> None:
        _work(_STEPS // 10)  # Warms the caches.
        began = time.thread_time()
        _work(_STEPS)
        if (took := time.thread_time() - began) > 0:
            self._readings.append(took)
        else:  # The clock is too coarse.
            self._readings.clear()

    @property
    def seconds(self) -> float | None:
        """What a job gets done follows the mean speed, not the mean time."""
        return harmonic_mean(self._readings) if len(self._readings) >= _FEWEST_READINGS else None


def _work(steps: int) -> None:
    value = 0
    for step in range(steps):
        value = (value * 31 + step) & 0xFFFF
