"""Bounded running totals that the assembler keeps: of one thread or worker, of stacks, and of tasks."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.collectors.probe.wire import GroupSums, Key
from diagnose.recording.model import STATES, Ledger, Sample, State
from diagnose.recording.place import Place

MAX_STACKS = 100_000
MAX_SAMPLES = 400
FIRST_TASKS = 30_000
LONGEST_TASKS = 5_000


class StackTable:
    def __init__(self) -> None:
        self.frames: list[Place] = []
        self.stacks: list[list[int]] = []
        self._frame_ids: dict[Place, int] = {}
        self._stack_ids: dict[tuple[int, ...], int] = {}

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


class TimeTotals:
    """The ledger and the samples of one worker or thread."""

    def __init__(self, stacks: StackTable, start: float) -> None:
        self._stacks = stacks
        self.start = self.end = max(start, 0.0)
        self.states: defaultdict[State, Buckets] = defaultdict(Buckets)
        self._seconds: defaultdict[tuple[int, State], float] = defaultdict(float)
        self._when: defaultdict[tuple[int, State], Buckets] = defaultdict(Buckets)
        self.cpu_s = 0.0
        self.tasks = 0
        self.saw_run_queue = False
        self.last: tuple[int, State] | None = None

    def add(self, start: float, end: float, charges: Iterable[Charge], timed: bool = False) -> None:
        """`timed` also keeps when each stack was seen."""
        by_state: defaultdict[State, float] = defaultdict(float)
        for state, seconds, stack, _ in charges:
            by_state[state] += seconds
            if stack is not None:
                if (stack, state) not in self._seconds and len(self._seconds) >= MAX_SAMPLES:
                    stack = self._stacks.coarse(stack)
                self._seconds[stack, state] += seconds
                if timed:
                    self._when[stack, state].add(start, end, seconds)
        for state, seconds in by_state.items():
            self.states[state].add(start, end, seconds)
        self.end = max(self.end, end)

    def total(self, state: State) -> float:
        return self.states[state].total if state in self.states else 0.0

    def ledger(self, width: float, end: float, threads: int, filler: State) -> Ledger:
        """Summing to the lifetime up to `end`; the time after the last window goes to `filler`."""
        states = dict(self.states)
        if end > self.end:
            states[filler] = Buckets()
            states[filler].merge(self.states.get(filler, Buckets()))
            states[filler].add(self.end, end, (end - self.end) * threads)
        totals = {state: states[state].total if state in states else 0.0 for state in STATES}
        lifetime, told = max(end - self.start, 0.0) * threads, sum(totals.values())
        if told > lifetime:
            totals = {state: seconds * lifetime / told for state, seconds in totals.items()}
        else:
            totals["other"] += lifetime - told
        if not self.saw_run_queue:
            totals["other"] += totals.pop("cpu_wait")
        return Ledger(totals, {state: buckets.series(width) for state, buckets in states.items() if buckets.total})

    def samples(self, width: float) -> list[Sample]:
        return [
            Sample(*key, seconds, self._when[key].series(width) if key in self._when else None)
            for key, seconds in sorted(self._seconds.items(), key=lambda item: -item[1])
        ]


class GroupTotals:
    def __init__(self, first_seen: float) -> None:
        self.first_seen = first_seen
        self.count = self.items = 0
        self.total_s = self.max_s = 0.0
        self.durations: Counter[int] = Counter()
        self.finished = Buckets()


class SingleTask:
    __slots__ = ("end", "finished", "key", "lane", "name", "owner", "start")

    def __init__(
        self, name: str, owner: TimeTotals, lane: int, start: float, end: float, key: Key | None, finished: bool = True
    ) -> None:
        self.name, self.owner, self.lane, self.key, self.finished = name, owner, lane, key, finished
        self.start = max(start, 0.0)
        self.end = max(end, self.start)

    def __lt__(self, other: "SingleTask") -> bool:
        return self.end - self.start < other.end - other.start


class TaskTotals:
    def __init__(self) -> None:
        self.groups: dict[str, GroupTotals] = {}
        self._first: list[SingleTask] = []
        self._longest: list[SingleTask] = []

    def group(self, name: str, seen: float) -> GroupTotals:
        if name not in self.groups:
            self.groups[name] = GroupTotals(seen)
        return self.groups[name]

    def add_sums(self, sums: GroupSums, start: float, end: float) -> None:
        group = self.group(sums.name, end)
        group.count += sums.count
        group.items += sums.items
        group.total_s += sums.total_s
        group.max_s = max(group.max_s, sums.max_s)
        group.durations.update(dict(sums.durations))
        group.finished.add(start, end, sums.count)

    def add_task(self, task: SingleTask) -> None:
        group = self.group(task.name, task.start)
        group.first_seen = min(group.first_seen, task.start)
        if len(self._first) < FIRST_TASKS:
            self._first.append(task)
        elif len(self._longest) < LONGEST_TASKS:
            heapq.heappush(self._longest, task)
        else:
            heapq.heappushpop(self._longest, task)

    def singles(self) -> list[SingleTask]:
        return self._first + self._longest


def sums_of(name: str, count: int, items: int, total_s: float, max_s: float) -> GroupSums:
    """Sums for tasks of which only the total and the longest are known."""
    typical = (total_s - max_s) / (count - 1) if count > 1 else 0.0
    durations = Counter({math.frexp(max_s or 1e-9)[1]: 1})
    durations[math.frexp(max(typical, 1e-9))[1]] += count - 1
    return GroupSums(name, items, count, total_s, max_s, [item for item in durations.items() if item[1]])
