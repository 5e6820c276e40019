"""Finished tasks: exact sums for all, and single ones up to a bound."""

from __future__ import annotations

from _bisect import bisect_left
from _operator import itemgetter, sub
from _struct import Struct  # type: ignore[import-not-found, unused-ignore]
from itertools import groupby
from math import frexp
from time import thread_time
from typing import Any

from ..output.sinks import TALLY_BYTES, TALLY_FORMAT, TALLY_NAME_AT
from ..wire import GroupSums, ThreadWindow
from .accounts import Account

SINGLE_TASKS = 5_000
LONGEST_KEPT = 2
MAX_NAMES = 500

_pack_tally = Struct(TALLY_FORMAT).pack_into


class TaskLog:
    def __init__(self) -> None:
        self._singles_left = SINGLE_TASKS
        self._names: set[str] = set()

    def add_to(self, window: ThreadWindow, account: Account) -> None:
        task = account.task
        if task is not None:
            window.running = (task, account.task_start, account.key)
        count = len(account.ended)
        if not count:
            return
        ended = account.ended[:count]
        del account.ended[:count]
        # A window may hold many thousands, so the loops over all of them are C's.
        groups: dict[str, list[Any]] = {}
        spans: list[float] = []
        for name, alike in groupby(ended, itemgetter(0)):
            tasks, group = list(alike), groups.setdefault(name, [0, []])
            spans += map(sub, map(itemgetter(2), tasks), map(itemgetter(1), tasks))
            group[0] += sum(map(itemgetter(3), tasks))
            group[1] += spans[-len(tasks) :]
        if count > self._singles_left:
            self._singles_left = 0
            ended = [ended.pop(_take_largest(spans)) for _ in range(min(count, LONGEST_KEPT))]
        else:
            self._singles_left -= count
        window.groups = [
            GroupSums(self._bounded(name), items, *_summary(each)) for name, (items, each) in groups.items()
        ]
        window.tasks = [
            (self._bounded(name), round(start, 6), round(end, 6), key) for name, start, end, _, key in ended
        ]

    def _bounded(self, name: str) -> str:
        if len(self._names) < MAX_NAMES:
            self._names.add(name)
        return name if name in self._names else "(other tasks)"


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


class Tally:
    """A lane's running totals in shared memory, so that what it did since the last flush outlives a kill."""

    __slots__ = ("cells", "cpu", "cpu_read", "memory", "name")

    def __init__(self, memory: Any) -> None:
        self.memory = memory
        self.cells = memoryview(memory).cast("d")
        """For a streak, which keeps only the clock and the count up to date."""
        self.name = ""
        self.cpu = self.cpu_read = 0.0

    def store(self, account: Account) -> None:
        now = account.since
        name, start, end, _, _ = account.last_ended
        if name != self.name:
            self.name = name
            room = TALLY_BYTES - TALLY_NAME_AT
            self.memory[TALLY_NAME_AT:] = name.encode("utf-8", "replace")[:room].ljust(room, b"\0")
        if now - self.cpu_read > 0.001:  # The CPU clock is a system call.
            self.cpu_read = now
            self.cpu = thread_time()
        _pack_tally(
            self.memory, 0, now, account.tasks, account.calls, account.task_s, start, end, self.cpu, *account.spent
        )
