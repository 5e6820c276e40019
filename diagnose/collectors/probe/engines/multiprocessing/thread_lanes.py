"""The lanes of a `ThreadPool`: a task runs from a `get` on one of its queues to the `put` on the other.

As in a pool of processes, tiny tasks run in streaks, of which only sums and a sample are kept.
"""

from __future__ import annotations

from time import perf_counter
from typing import Any

from ...accounting.accounts import WAIT, WORK
from ...accounting.tasks import BRIEF_TASK_S
from ...accounting.tiny_tasks import TinyTasks
from ...context import Probe
from .._wrappers import name_of
from .fast_path import FIRST_TASKS, begin_streak


class ThreadLane:
    """Stands in for both queues of one worker."""

    __slots__ = ("_account", "_get", "_job", "_name", "_probe", "_put", "_tiny")

    def __init__(self, probe: Probe, tasks: Any, results: Any) -> None:
        self._probe, self._get, self._put = probe, tasks.get, results.put
        self._account = probe.local.account
        self._account.become_lane("threading")
        self._job: object = None
        """The pool's number for the call that the last task came from."""
        self._name = ""
        self._tiny = TinyTasks()

    def get(self) -> Any:
        item, account = self._get(), self._account
        if item is None:
            return item
        if account.streak and item[0] == self._job:
            now = perf_counter()  # As `begin_task`, less all that stays the same.
            account.spent[WAIT] += now - account.since
            account.since = account.task_start = now
            account.phase = WORK
            account.task = self._name
        else:
            account.streak = 0
            if self._probe.active:
                account.begin_task(*self._probe.guard("task names", _name_of_item, item) or ("task", 1))
        return item

    def put(self, result: Any) -> None:
        account, now = self._account, perf_counter()
        took = now - account.task_start
        if account.streak and took < BRIEF_TASK_S:
            account.spent[WORK] += now - account.since  # As `end_task`, but only sums are kept.
            account.since = now
            account.phase = WAIT
            account.task = None
            account.streak -= 1
            account.tasks += 1
            account.calls += 1
            account.task_s += took
            tiny = self._tiny
            tiny.count += 1
            tiny.seconds += took
            if tiny.count >= tiny.next_pick:
                tiny.pick(now - took, now)
        else:
            self._end_in_full(result[0], took)
        self._put(result)

    def _end_in_full(self, job: int, took: float) -> None:
        account = self._account
        name, is_same_call = account.task, job == self._job
        account.end_task(WAIT)
        account.streak, self._job = 0, job
        if name and is_same_call and took < BRIEF_TASK_S and account.items == 1 and account.tasks > FIRST_TASKS:
            self._name, self._tiny = name, account.tiny_tasks.setdefault(name, TinyTasks())
            begin_streak(account, job)


def _name_of_item(item: Any) -> tuple[str, int]:
    return name_of(item[2], item[3])
