"""The lanes of a `ThreadPool`: a task runs from a `get` on one of its queues to the `put` on the other."""

from __future__ import annotations

from typing import Any

from ...accounting.streaks import begin_tiny_task, end_plain_task
from ...context import Probe
from .._wrappers import name_of, plain_name


class ThreadLane:
    """Stands in for both queues of one worker."""

    __slots__ = ("_account", "_get", "_probe", "_put")

    def __init__(self, probe: Probe, tasks: Any, results: Any) -> None:
        self._probe, self._get, self._put = probe, tasks.get, results.put
        self._account = probe.local.account
        self._account.become_lane("threading")

    def get(self) -> Any:
        item, account = self._get(), self._account
        if item is None:
            return item
        if account.streak and (item[0] == account.job or plain_name(item[2]) == account.streak_name):
            begin_tiny_task(account)
        else:
            account.streak = 0
            if self._probe.active:
                account.begin_task(*self._probe.guard("task names", _name_of_item, item) or ("task", 1))
        return item

    def put(self, result: Any) -> None:
        has_succeeded, value = result[2]
        if not has_succeeded:
            self._probe.note_task_error(value)
        end_plain_task(self._account, result[0])
        self._put(result)


def _name_of_item(item: Any) -> tuple[str, int]:
    return name_of(item[2], item[3])
