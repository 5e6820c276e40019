"""Holds a kind of work to a share of one core."""

from __future__ import annotations

import time

_BURST_S = 0.04
"""What may be spent at once, so that a short job is seen in full."""


class Allowance:
    def __init__(self, share: float) -> None:
        self.share = share
        self._left_s = _BURST_S
        self._topped_up_at = time.perf_counter()

    def has_time_left(self) -> bool:
        now = time.perf_counter()
        self._left_s = min(self._left_s + (now - self._topped_up_at) * self.share, _BURST_S)
        self._topped_up_at = now
        return self._left_s > 0

    def __enter__(self) -> None:
        self._began = time.thread_time()

    def __exit__(self, *_: object) -> None:
        self._left_s -= time.thread_time() - self._began
