"""Finished tasks: exact sums for all, and single ones that thin out as the job goes on."""

from __future__ import annotations

from _bisect import bisect_left
from _operator import itemgetter, sub
from collections.abc import Callable
from itertools import filterfalse, groupby
from math import frexp
from typing import Any

from ..wire import GroupSums, Key, ThreadWindow
from .accounts import Account, LazyKey

SINGLE_TASKS = 5_000
"""So many are all sent. Later ones are sampled, so that the cost follows time and not the number of tasks."""
SAMPLED_TASKS = 1_000
"""After n tasks, this many in n are sent: some 700 more each time that n doubles."""
BRIEF_TASK_S = 0.0005
BRIEF_THINNING = 8
"""Of tasks that are briefer on average, so many times fewer are sent: to read one would cost as much as to run it."""
LONGEST_KEPT = 2
"""Of each window, beside the sample."""
MAX_NAMES = 500
_MAX_KEYS = 4_096
_REPEATS_PER_RANK = 32


def result_of(key: Key) -> int:
    """A fused task gets a new key each time, but its steps keep theirs."""
    return key.steps[0][0] if key.steps else key.checksum


class KeyRanks:
    """Random numbers from 0 to 1 by which to sample Dask's tasks. Repeats of a result share one."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def of(self, result: int) -> float:
        if len(self._counts) > _MAX_KEYS:
            self._counts.clear()
        count = self._counts[result] = self._counts.get(result, 0) + 1
        # With one rank for ever, a job that repeats a few keys would be sampled in full or not at all.
        return float((result + count // _REPEATS_PER_RANK) * 0x9E3779B1 % 2**32 / 2**32)


class TaskLog:
    def __init__(self, guard: Callable[..., Any]) -> None:
        self._guard = guard
        self._seen = 0
        self._next_pick = self._jitter = 0.0
        self._key_ranks = KeyRanks()
        self._names: set[str] = set()

    def add_to(self, window: ThreadWindow, account: Account) -> None:
        task = account.task
        if task is not None:
            window.running = (task, account.task_start, self._made(account.key))
        window.groups, window.tasks = [], []
        if account.ended:
            self._add_ended(window, account)
        for name, tiny in list(account.tiny_tasks.items()):
            self._seen += tiny.add_to(window, self._bounded(name))

    def _add_ended(self, window: ThreadWindow, account: Account) -> None:
        count = len(account.ended)
        ended = account.ended[:count]
        del account.ended[:count]
        account.told_until = ended[-1][2]
        # A window may hold many thousands, so the loops over all of them are C's.
        groups: dict[str, list[Any]] = {}
        spans: list[float] = []
        for name, alike in groupby(ended, itemgetter(0)):
            tasks, group = list(alike), groups.setdefault(name, [0, []])
            spans += map(sub, map(itemgetter(2), tasks), map(itemgetter(1), tasks))
            group[0] += sum(map(itemgetter(3), tasks))
            group[1] += spans[-len(tasks) :]
        self._seen += count
        # Dask's tasks have keys, by which their graph is followed and replayed.
        is_brief = sum(spans) < count * BRIEF_TASK_S and ended[-1][4] is None
        seen = self._seen * BRIEF_THINNING if is_brief else self._seen
        if seen > SINGLE_TASKS:
            longest = [ended.pop(_take_largest(spans)) for _ in range(min(count, LONGEST_KEPT))]
            ended = longest + self._sample(ended, SAMPLED_TASKS / seen)
        window.groups = [
            GroupSums(self._bounded(name), items, *_summary(each)) for name, (items, each) in groups.items()
        ]
        window.tasks = [
            (self._bounded(name), round(start, 6), round(end, 6), self._made(key)) for name, start, end, _, key in ended
        ]

    def _sample(self, ended: list[Any], share: float) -> list[Any]:
        picked = []
        for task in filter(itemgetter(4), ended):
            key = task[4]
            result = result_of(key) if isinstance(key, Key) else self._guard("Dask tasks", key.result)
            if result is not None and self._key_ranks.of(result) < share:
                picked.append(task)
        ended = list(filterfalse(itemgetter(4), ended))
        while self._next_pick < len(ended):
            picked.append(ended[int(self._next_pick)])
            # An irregular step, so that the sample does not lock on to a job's own rhythm.
            self._jitter = (self._jitter + 0.618) % 1
            self._next_pick += (0.5 + self._jitter) / share
        self._next_pick -= len(ended)
        return picked

    def _bounded(self, name: str) -> str:
        if len(self._names) < MAX_NAMES:
            self._names.add(name)
        return name if name in self._names else "(other tasks)"

    def _made(self, key: LazyKey) -> Key | None:
        """A task whose key cannot be made still counts."""
        return key if key is None or isinstance(key, Key) else self._guard("Dask tasks", key.make_key)


def _take_largest(spans: list[float]) -> int:
    """Where it stood."""
    index = spans.index(max(spans))
    del spans[index]
    return index


def _summary(durations: list[float]) -> tuple[int, float, float, list[tuple[int, int]]]:
    durations.sort()
    histogram, below = [], 0
    while below < len(durations):
        exponent = frexp(max(durations[below], 1e-9))[1]
        upto = bisect_left(durations, 2.0**exponent)
        histogram.append((exponent, upto - below))
        below = upto
    return len(durations), sum(durations), durations[-1], histogram
