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
_STALE_S = 0.8  # A few looks. An older one would have to stand for too much time.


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
        self._earlier: dict[int | None, list[OutsideSample]] = {}

    def add(self, sample: OutsideSample) -> None:
        self._waiting.append(sample)

    def begin_window(self, end: float) -> None:
        known = self._earlier | self._in_window
        self._earlier = {thread: seen for thread, seen in known.items() if end - seen[-1].time < _STALE_S}
        self._in_window.clear()
        while self._waiting and self._waiting[0].time <= end:
            sample = self._waiting.popleft()
            self._in_window[sample.thread].append(sample)

    def relocate(self, thread: int | None, charges: list[Charge]) -> list[Charge]:
        """The same seconds in each state. A thread that was not seen running keeps its charges."""
        moving = [charge for charge in charges if _is_own_work(charge)]
        samples = self._in_window.get(thread) or self._still_true(self._earlier.get(thread, []), moving)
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

    def _still_true(self, earlier: list[OutsideSample], charges: list[Charge]) -> list[OutsideSample]:
        """A window can fall between two looks. The last ones stand in, if the probe saw the same function run."""
        stacks = (self._stacks.stacks[charge.stack] for charge in charges if earlier and charge.stack is not None)
        places = (self._stacks.frames[frame] for stack in stacks for frame in stack)
        running = {(place.file, place.function) for place in places if place.user}
        return [sample for sample in earlier if _user_function(sample) in running]

    def _involves_user(self, samples: list[OutsideSample], charges: list[Charge]) -> bool:
        """From outside, an engine's own thread does not show which of its work the hooks count as messaging."""
        if any(place.user for sample in samples for place in sample.places):
            return True
        return any(charge.stack is not None and self._stacks.has_user_line(charge.stack) for charge in charges)


def _user_function(sample: OutsideSample) -> tuple[str, str] | None:
    return next(((place.file, place.function) for place in reversed(sample.places) if place.user), None)


def _is_own_work(charge: Charge) -> bool:
    phase, purpose, _ = charge.evidence or (WORK, "", "")
    return charge.state in READY_STATES and phase == WORK and not purpose and charge.stack is not None
