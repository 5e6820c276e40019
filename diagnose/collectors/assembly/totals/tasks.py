"""Exact sums for each group of tasks; and of single tasks, the longest and a weighted sample of the rest."""

import heapq
import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set

from msgspec import Struct
from msgspec.structs import astuple

from diagnose.collectors.assembly.totals.buckets import NamedBuckets, is_plausible
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.tasks import LONGEST_KEPT, KeyRanks, result_of
from diagnose.collectors.probe.wire import GroupSums, Key, Part
from diagnose.recording.model import Task, TaskErrors, TaskGroup
from diagnose.recording.place import Place

SAMPLED_TASKS = 30_000
LONGEST_TASKS = 5_000
MAX_KINDS_OF_ERROR = 200


class SingleTask(Struct):
    name: str
    owner: TimeTotals
    lane: int
    start: float
    end: float
    key: Key | None
    finished: bool = True
    weight: float = 1
    rank: float = 0.0
    """Random, from 0 to 1. The sample holds the lowest ranks."""

    def __post_init__(self) -> None:
        self.start = max(self.start, 0.0)
        self.end = max(self.end, self.start)


def _length(task: SingleTask) -> float:
    return task.end - task.start


class GroupTotals:
    def __init__(self) -> None:
        self.first_seen = math.inf
        self.max_s = 0.0
        self.durations: Counter[int] = Counter()
        self.over_time: NamedBuckets[str] = NamedBuckets()
        self.left_out = 0
        """Tasks that the probe did not send, and for which no sampled task stands yet."""

    @property
    def count(self) -> int:
        return round(self.over_time.total("count"))

    def add(self, sums: GroupSums, start: float, end: float) -> None:
        self.first_seen = min(self.first_seen, end)
        self.max_s = max(self.max_s, sums.max_s)
        self.durations.update(dict(sums.durations))
        self.over_time.add(start, end, {"count": sums.count, "items": sums.items})
        # A long task began before the window in which it ended.
        self.over_time.add(min(start, end - sums.max_s), end, {"total_s": sums.total_s})

    def build(self, name: str, place: Place | None, depends_on: list[str], width: float) -> TaskGroup:
        total_s, items = self.over_time.total("total_s"), round(self.over_time.total("items"))
        group = TaskGroup(name, self.count, total_s, self.max_s, items, dict(self.durations), place, depends_on)
        group.over_time = self.over_time.series(width)
        group.finished = group.over_time.pop("count", group.finished)
        return group


class TaskTotals:
    def __init__(self) -> None:
        self._groups: defaultdict[str, GroupTotals] = defaultdict(GroupTotals)
        self._longest: list[tuple[float, int, SingleTask]] = []
        self._sample: list[tuple[float, int, SingleTask]] = []
        """Two heaps, by length and by rank. A serial number breaks ties."""
        self._serial = itertools.count()
        self._share = 1.0
        """The lowest rank that was dropped, and so the share of all tasks that the sample holds."""
        self._key_ranks = KeyRanks()
        self._random = random.Random(0)

    def add(self, all_sums: Iterable[GroupSums], tasks: list[SingleTask], start: float, end: float) -> None:
        """One window of one lane: the sums of all its tasks, and those that the probe sent."""
        sent = Counter(task.name for task in tasks)
        for sums in all_sums:
            self._groups[sums.name].add(sums, start, end)
            self._groups[sums.name].left_out += sums.count
        for name, count in sent.items():
            self._groups[name].left_out -= count
        # The longest were not picked by chance, so they stand only for themselves.
        sampled = sorted(tasks, key=_length)[:-LONGEST_KEPT]
        weights = {}
        for name, count in Counter(task.name for task in sampled).items():
            weights[name] = 1 + max(self._groups[name].left_out, 0) / count
            self._groups[name].left_out = 0
        for task in sampled:
            task.weight = weights[task.name]
        for task in tasks:
            self._keep(task)

    def build(
        self,
        unfinished: list[SingleTask],
        workers: dict[TimeTotals, int],
        place_of: Callable[[str, float], Place | None],
        wall_s: float,
        width: float,
        targets: Set[str | None] = frozenset(),
    ) -> tuple[list[TaskGroup], list[Task], list[list[Part]]]:
        """With each task, what the probe saw of its steps. `targets` are those of processes that are no workers."""
        for task in unfinished:
            self._note_start(task)
        weighted = [*self._weighted(), *((task, 1) for task in unfinished)]
        no_tasks = targets - {task.name for task, _ in weighted if task.owner in workers}
        kept = {name: group for name, group in self._groups.items() if name not in no_tasks}
        indexes = {name: index for index, name in enumerate(kept)}
        makers = {task.key.checksum: task.name for task, _ in weighted if task.key}
        needs: defaultdict[str, set[str]] = defaultdict(set)
        tasks, parts = [], []
        for task, weight in sorted(weighted, key=lambda pair: pair[0].start):
            key, inputs, steps = astuple(task.key)[:3] if task.key else (None, [], [])
            needs[task.name].update(makers[need] for need in inputs if need in makers)
            if task.owner in workers and task.start <= wall_s:
                group, worker, end = indexes[task.name], workers[task.owner], min(task.end, wall_s)
                tasks.append(Task(group, worker, task.start, end, task.lane, key, inputs, task.finished, steps, weight))
                parts.append(task.key.parts if task.key else [])
        groups = [
            group.build(name, place_of(name, group.first_seen), sorted(needs[name]), width)
            for name, group in kept.items()
        ]
        return groups, tasks, parts

    def _note_start(self, task: SingleTask) -> None:
        group = self._groups[task.name]
        group.first_seen = min(group.first_seen, task.start)

    def _keep(self, task: SingleTask) -> None:
        self._note_start(task)
        if task.key:
            task.rank = self._key_ranks.of(result_of(task.key))
        else:
            task.rank = self._random.random() / task.weight
        heapq.heappush(self._longest, (_length(task), next(self._serial), task))
        if len(self._longest) > LONGEST_TASKS:
            _, serial, shortest = heapq.heappop(self._longest)
            heapq.heappush(self._sample, (-shortest.rank, serial, shortest))
        if len(self._sample) > SAMPLED_TASKS:
            _, _, dropped = heapq.heappop(self._sample)
            self._share = max(min(self._share, dropped.rank), 1e-12)

    def _weighted(self) -> list[tuple[SingleTask, float]]:
        """The tasks that were kept, with weights that add up to the count of each group."""
        estimates = [(task, task.weight) for _, _, task in self._longest]
        estimates += [(task, max(task.weight, 1 / self._share)) for _, _, task in self._sample]
        missing = {name: group.count for name, group in self._groups.items()}
        estimated: defaultdict[str, float] = defaultdict(float)
        for task, weight in estimates:
            missing[task.name] -= 1
            estimated[task.name] += weight - 1
        scales = {name: max(missing[name], 0) / amount for name, amount in estimated.items() if amount}
        return [(task, round(1 + (weight - 1) * scales.get(task.name, 0), 2)) for task, weight in estimates]


class ErrorTotals:
    def __init__(self) -> None:
        self._kinds: defaultdict[tuple[str, str, wire.Line | None], NamedBuckets[str]] = defaultdict(NamedBuckets)

    def add(self, errors: wire.TaskErrors, offset: float) -> bool:
        kind, time = (errors.task, errors.error, errors.place), errors.time + offset
        if not is_plausible(time, time):
            return False
        if kind in self._kinds or len(self._kinds) < MAX_KINDS_OF_ERROR:
            self._kinds[kind].add(time, time, {"count": errors.count, "seconds": errors.seconds})
        return True

    def build(self, width: float) -> list[TaskErrors]:
        built = []
        for (task, error, line), totals in self._kinds.items():
            amounts = round(totals.total("count")), totals.total("seconds")
            built.append(TaskErrors(task, error, line and Place(*line), *amounts, totals.series(width)))
        return built


def sums_of(name: str, count: int, items: int, total_s: float, max_s: float) -> GroupSums:
    """Sums for tasks of which only the total and the longest are known."""
    typical = (total_s - max_s) / (count - 1) if count > 1 else 0.0
    durations = Counter({math.frexp(max_s or 1e-9)[1]: 1})
    durations[math.frexp(max(typical, 1e-9))[1]] += count - 1
    return GroupSums(name, items, count, total_s, max_s, [item for item in durations.items() if item[1]])
