"""Turns stacks and clocks into the windows that a probe would have sent, so that one ledger serves both."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.accounts import PHASES, WORK
from diagnose.collectors.pyspy.stacks import Reading


class StackNumbers:
    def __init__(self, first: int = 0) -> None:
        self._first = first
        self._frames: dict[wire.Line, int] = {}
        self._stacks: dict[tuple[wire.Line, ...], int] = {}
        self._new_frames: list[wire.Line] = []
        self._new_stacks: list[list[int]] = []

    def number(self, lines: tuple[wire.Line, ...]) -> int:
        if lines not in self._stacks:
            for line in lines:
                if line not in self._frames:
                    self._frames[line] = self._first + len(self._frames)
                    self._new_frames.append(line)
            self._stacks[lines] = self._first + len(self._stacks)
            self._new_stacks.append([self._frames[line] for line in lines])
        return self._stacks[lines]

    def take_new(self) -> dict[str, Any]:
        """The fields of a window that define what is new."""
        frames, stacks, self._new_frames, self._new_stacks = self._new_frames, self._new_stacks, [], []
        first_frame = self._first + len(self._frames) - len(frames)
        first_stack = self._first + len(self._stacks) - len(stacks)
        return {"frames": frames, "first_frame": first_frame, "stacks": stacks, "first_stack": first_stack}


def cpu_weight(reading: Reading) -> float:
    """How likely a thread at this stack is to be using a core."""
    if reading.purpose in ("serialize", "startup"):
        return 1.0
    if reading.purpose == "transfer":
        return 0.3
    return 0.002 if reading.purpose or reading.instruction in ("lock", "io") else 1.0


def thread_window(
    number: int,
    name: str,
    readings: Sequence[Reading],
    seconds: float,
    cpu_s: float,
    run_queue_s: float | None,
    stacks: StackNumbers,
) -> wire.ThreadWindow:
    """`readings` are evenly spread over `seconds`."""
    cpu_s, counts = min(cpu_s, seconds), Counter(readings)
    weights = sum(cpu_weight(reading) * count for reading, count in counts.items())
    samples = {}
    for reading, count in counts.items():
        wall = seconds * count / len(readings)
        used = min(cpu_s * cpu_weight(reading) * count / weights, wall)
        stack = stacks.number(reading.lines)
        samples[reading] = wire.StackSample(WORK, stack, reading.purpose, reading.instruction, used, wall - used)
    return wire.ThreadWindow(
        id=number,
        name=name[:80],
        wall=[seconds * (phase == WORK) for phase in PHASES],
        cpu=[cpu_s * (phase == WORK) for phase in PHASES],
        run_queue=run_queue_s,
        samples=list(samples.values()),
        last=samples[readings[-1]] if readings else None,
        user=any(line[3] for reading in counts for line in reading.lines),
    )
