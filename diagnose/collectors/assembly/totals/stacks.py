"""The stacks of a run, each numbered once, and the time seen at each."""

from collections import defaultdict
from collections.abc import Iterable

from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.recording.model import READY_STATES, Sample, State
from diagnose.recording.place import Place

MAX_STACKS = 100_000
MAX_TIMED_SAMPLES = 10_000
"""Of all workers together. Each takes up to 4 kB."""
Evidence = tuple[int, str, str]


class SampleTotals:
    """The time of one worker or thread in one state at one stack."""

    __slots__ = ("outside_s", "seconds", "seconds_by_evidence", "when")

    def __init__(self) -> None:
        self.seconds = self.outside_s = 0.0
        self.seconds_by_evidence: defaultdict[Evidence | None, float] = defaultdict(float)
        self.when: Buckets | None = Buckets()

    def add(self, start: float, end: float, seconds: float, evidence: Evidence | None, outside: bool = False) -> None:
        self.seconds += seconds
        self.outside_s += seconds * outside
        self.seconds_by_evidence[evidence] += seconds
        if self.when:
            self.when.add(start, end, seconds)

    def build(self, stack: int, state: State, width: float) -> Sample:
        evidence = max(self.seconds_by_evidence, key=self.seconds_by_evidence.__getitem__)
        sample = Sample(stack, state, self.seconds, self.when.series(width) if self.when else None, evidence)
        if state in READY_STATES and self.seconds > 0:
            sample.outside_share = self._share(self.outside_s)
            sample.call_share = self._share(self._seconds_at("call", "io", "lock", "stalled", "holding"))
            sample.operator_share = self._share(self._seconds_at("operator"))
        return sample

    def _seconds_at(self, *instructions: str) -> float:
        by_evidence = self.seconds_by_evidence.items()
        return sum(seconds for evidence, seconds in by_evidence if evidence and evidence[2] in instructions)

    def _share(self, seconds: float) -> float:
        return round(min(max(seconds / self.seconds, 0.0), 1.0), 2)


class StackTable:
    def __init__(self) -> None:
        self.frames: list[Place] = []
        self.stacks: list[list[int]] = []
        self._frame_ids: dict[Place, int] = {}
        self._stack_ids: dict[tuple[int, ...], int] = {}
        self._timed: list[SampleTotals] = []

    def bound_times(self, sample: SampleTotals) -> None:
        """Counts a new sample against the bound. Past it, the lighter half keep only their totals."""
        if len(self._timed) >= MAX_TIMED_SAMPLES:
            self._timed.sort(key=lambda each: -each.seconds)
            while len(self._timed) > MAX_TIMED_SAMPLES // 2:
                self._timed.pop().when = None
        self._timed.append(sample)

    def identify(self, places: Iterable[Place]) -> int:
        """The number of a stack, given outermost first."""
        if len(self.stacks) >= MAX_STACKS:
            places = [place for place in places if place.user][-1:]
        key = tuple(self._frame_id(place) for place in places)
        if key not in self._stack_ids:
            self._stack_ids[key] = len(self.stacks)
            self.stacks.append(list(key))
        return self._stack_ids[key]

    def coarse(self, stack: int) -> int:
        """The stack down to the user's innermost line."""
        places = [self.frames[frame] for frame in self.stacks[stack]]
        return self.identify([place for place in places if place.user][-1:])

    def has_user_line(self, stack: int) -> bool:
        return any(self.frames[frame].user for frame in self.stacks[stack])

    def _frame_id(self, place: Place) -> int:
        if place not in self._frame_ids:
            self._frame_ids[place] = len(self.frames)
            self.frames.append(place)
        return self._frame_ids[place]
