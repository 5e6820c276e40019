"""Moves a thread's computing time from the probe's stacks to those that were seen from outside.

The probe's clocks and hooks tell how much time it was. Only a look from outside tells truly at which line.
"""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.recording.model import READY_STATES, Instruction, State
from diagnose.recording.place import Place

_MOST_WAITING = 10_000  # Of one process, whose probe may be stuck for hours.


class OutsideSample(NamedTuple):
    time: float
    thread: int
    """The system's id."""
    places: tuple[Place, ...]
    """Outermost first."""
    instruction: Instruction


class OutsideSamples:
    """Those of one process, kept until the probe reports the window that they fall in."""

    def __init__(self, stacks: StackTable) -> None:
        self._stacks = stacks
        self._waiting: deque[OutsideSample] = deque(maxlen=_MOST_WAITING)
        self._in_window: defaultdict[int | None, list[OutsideSample]] = defaultdict(list)

    def add(self, sample: OutsideSample) -> None:
        self._waiting.append(sample)

    def begin_window(self, end: float) -> None:
        self._in_window.clear()
        while self._waiting and self._waiting[0].time <= end:
            sample = self._waiting.popleft()
            self._in_window[sample.thread].append(sample)

    def relocate(self, thread: int | None, charges: list[Charge]) -> list[Charge]:
        """The same seconds in each state. A thread that was not seen running in this window keeps its charges."""
        samples = self._in_window.get(thread, [])
        moving = [charge for charge in charges if _is_own_work(charge)]
        if not samples or not self._involves_user(samples, moving):
            return charges
        seconds: defaultdict[State, float] = defaultdict(float)
        for charge in moving:
            seconds[charge.state] += charge.seconds
        seen = Counter((self._stacks.identify(sample.places), sample.instruction) for sample in samples)
        moved = [
            Charge(state, total * count / len(samples), stack, evidence=(WORK, "", instruction), outside=True)
            for state, total in seconds.items()
            for (stack, instruction), count in seen.items()
        ]
        return [*(charge for charge in charges if not _is_own_work(charge)), *moved]

    def _involves_user(self, samples: list[OutsideSample], charges: list[Charge]) -> bool:
        """From outside, an engine's own thread does not show which of its work the hooks count as messaging."""
        if any(place.user for sample in samples for place in sample.places):
            return True
        return any(charge.stack is not None and self._stacks.has_user_line(charge.stack) for charge in charges)


def _is_own_work(charge: Charge) -> bool:
    phase, purpose, _ = charge.evidence or (WORK, "", "")
    return charge.state in READY_STATES and phase == WORK and not purpose and charge.stack is not None
