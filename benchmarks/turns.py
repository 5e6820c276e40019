"""Lets process groups have the whole machine in short turns, so that each meets the same changes in its speed.

A virtual machine's speed can halve from one second to the next, which hides a difference of 2% between whole runs.
Clocks go on while a group is stopped, so work that is paced by the clock, such as sampling, is overstated up to twice.
"""

import contextlib
import os
import random
import signal
import time
from collections.abc import Callable, Sequence

TURN_S = 0.05

Turns = list[tuple[float, float]]


def take_turns(sides: Sequence[Sequence[int]], is_over: Callable[[int], bool]) -> list[Turns]:
    """Each side is some process groups. Returns when `is_over(side)` for all, with the turns that each side had."""
    turns: list[Turns] = [[] for _ in sides]
    for side in sides:
        _send(side, signal.SIGSTOP)
    try:
        while running := [number for number in range(len(sides)) if not is_over(number)]:
            length_s = TURN_S * random.uniform(0.6, 1.4)  # Out of step with any timer of the jobs.
            for number in running:
                began = time.monotonic()
                _send(sides[number], signal.SIGCONT)
                time.sleep(length_s)
                _send(sides[number], signal.SIGSTOP)
                turns[number].append((began, time.monotonic()))
    finally:
        for side in sides:
            _send(side, signal.SIGCONT)
    return turns


def seconds_had(turns: Turns, start: float, end: float) -> float:
    """How much of the time from `start` to `end` was this side's."""
    return sum(max(min(ended, end) - max(began, start), 0.0) for began, ended in turns)


def _send(groups: Sequence[int], number: int) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)
