"""Moves a thread's computing time from the probe's stacks to those that were seen from outside.

The probe's clocks and hooks tell how much time it was. Only a look from outside tells truly at which line.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from itertools import chain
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
    """Outermost first. Empty where the thread was importing, or busy with a message."""
    instruction: Instruction


class OutsideSamples:
    """Those of one process, kept until the probe reports the window that they fall in."""

    def __init__(self, stacks: StackTable) -> None:
        self._stacks = stacks
        self._waiting: deque[OutsideSample] = deque(maxlen=_MOST_WAITING)
        self._in_window: defaultdict[int | None, list[OutsideSample]] = defaultdict(list)
        self._earlier: dict[int | None, list[OutsideSample]] = {}
        self._latest: dict[int | None, list[OutsideSample]] = {}
        """Of the last window that had any. Unlike the two above, with those that are empty."""

    def add(self, sample: OutsideSample) -> None:
        self._waiting.append(sample)

    def begin_window(self, end: float) -> None:
        self._earlier = _fresh(self._earlier | self._in_window, end)
        self._in_window.clear()
        arrived: defaultdict[int | None, list[OutsideSample]] = defaultdict(list)
        while self._waiting and self._waiting[0].time <= end:
            sample = self._waiting.popleft()
            arrived[sample.thread].append(sample)
            if sample.places:
                self._in_window[sample.thread].append(sample)
        self._latest = _fresh(self._latest, end) | arrived

    def relocate(self, thread: int | None, charges: list[Charge]) -> list[Charge]:
        """The same seconds in each state. A thread that was not seen running keeps its charges."""
        is_seen = any(map(_user_function, self._in_window.get(thread, [])))
        # A call that holds the GIL to the end of its task can leave the probe with no stack at all.
        moving = [each for each in charges if _is_own_work(each) or (is_seen and _is_unplaced(each))]
        samples = self._in_window.get(thread) or self._still_true(self._earlier.get(thread, []), moving)
        if not samples and _seconds_in(moving, "gil_wait") > _seconds_in(moving, "compute"):
            samples = self._of_peers(moving)
        if not samples or not self._involves_user(samples, moving):
            return charges
        seconds: defaultdict[State, float] = defaultdict(float)
        for charge in moving:
            seconds[charge.state] += charge.seconds
        moved = [charge for state, total in seconds.items() for charge in self._spread(state, total, samples)]
        gone = set(map(id, moving))
        return [*(charge for charge in charges if id(charge) not in gone), *moved]

    def reclaim(self, thread: int | None, charges: list[Charge]) -> list[Charge]:
        """For a feeder or a collector, which lets the probe in only at its reads and writes. A quick generator or
        callback of the job's, between two of those, passes for transfer.
        """
        running_s = _seconds_in(charges, "compute", "serialize", "transfer")
        return self._reclaimed(thread, charges, running_s, lambda charge: charge.state == "transfer")

    def reclaim_polling(self, thread: int | None, charges: list[Charge], cpu_s: float) -> list[Charge]:
        """For a loop that polls a pipe between quick steps. The probe only ever finds it at the poll."""
        return self._reclaimed(thread, charges, cpu_s, _is_polling) if any(map(_is_polling, charges)) else charges

    def _reclaimed(
        self, thread: int | None, charges: list[Charge], running_s: float, is_overstated: Callable[[Charge], bool]
    ) -> list[Charge]:
        """The job's own code gets the share of `running_s` at which it was seen from outside."""
        samples = self._latest.get(thread, [])
        own = [sample for sample in samples if _user_function(sample)]
        if not own:
            return charges
        overstated_s = sum(charge.seconds for charge in charges if is_overstated(charge))
        # The job's code also runs inside the pickling, which the hooks have timed.
        missed_s = min(running_s * len(own) / len(samples) - _seconds_in(charges, "compute", "serialize"), overstated_s)
        if missed_s <= 0:
            return charges
        left = 1 - missed_s / overstated_s
        kept = [each._replace(seconds=each.seconds * left) if is_overstated(each) else each for each in charges]
        return kept + self._spread("compute", missed_s, own)

    def _spread(self, state: State, seconds: float, samples: list[OutsideSample]) -> list[Charge]:
        seen = Counter((self._stacks.identify(sample.places), sample.instruction) for sample in samples)
        return [
            Charge(state, seconds * count / len(samples), stack, evidence=(WORK, "", instruction), outside=True)
            for (stack, instruction), count in seen.items()
        ]

    def _still_true(self, earlier: list[OutsideSample], charges: list[Charge]) -> list[OutsideSample]:
        """A window can fall between two looks. The last ones stand in, if the probe saw the same function run."""
        running = self._functions_in(charges) if earlier else set()
        return [sample for sample in earlier if _user_function(sample) in running]

    def _of_peers(self, charges: list[Charge]) -> list[OutsideSample]:
        """Of threads that take turns, few are seen running. Those that are inside the same function stand in."""
        running = self._functions_in(charges)
        samples = chain.from_iterable(self._in_window.values())
        return [each for each in samples if any((place.file, place.function) in running for place in each.places)]

    def _functions_in(self, charges: list[Charge]) -> set[tuple[str, str]]:
        stacks = (self._stacks.stacks[charge.stack] for charge in charges if charge.stack is not None)
        places = (self._stacks.frames[frame] for stack in stacks for frame in stack)
        return {(place.file, place.function) for place in places if place.user}

    def _involves_user(self, samples: list[OutsideSample], charges: list[Charge]) -> bool:
        """From outside, an engine's own thread does not show which of its work the hooks count as messaging."""
        if any(place.user for sample in samples for place in sample.places):
            return True
        return any(charge.stack is not None and self._stacks.has_user_line(charge.stack) for charge in charges)


def _fresh(by_thread: dict[int | None, list[OutsideSample]], now: float) -> dict[int | None, list[OutsideSample]]:
    return {thread: seen for thread, seen in by_thread.items() if now - seen[-1].time < _STALE_S}


def _seconds_in(charges: list[Charge], *states: State) -> float:
    return sum(charge.seconds for charge in charges if charge.state in states)


def _user_function(sample: OutsideSample) -> tuple[str, str] | None:
    return next(((place.file, place.function) for place in reversed(sample.places) if place.user), None)


def _is_polling(charge: Charge) -> bool:
    return charge.state == "queue_wait" and charge.evidence is not None and charge.evidence[1] == "poll"


def _is_unplaced(charge: Charge) -> bool:
    return charge.state == "compute" and charge.stack is None


def _is_own_work(charge: Charge) -> bool:
    phase, purpose, _ = charge.evidence or (WORK, "", "")
    # A driver that waits often is only ever found at its wait, and gets the CPU time in between charged there.
    # The same goes for a loop that takes a lock at each step.
    is_own = purpose in ("", "drive") or (purpose == "lock" and charge.rough)
    return charge.state in READY_STATES and phase == WORK and is_own and charge.stack is not None
