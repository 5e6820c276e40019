"""The lanes of a `ThreadPoolExecutor`."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import Account
from ...accounting.streaks import NO_JOB, begin_tiny_task, end_plain_task
from ...context import Probe
from .._wrappers import Function, name_of, plain_name
from .chores import is_chore, serves_the_jobs_loop
from .executors import hook_executor


def _is_plain_call(item: Any, name: str) -> bool:
    function = item.task[0] if hasattr(item, "task") else item.fn
    return plain_name(function) == name and item.future._state != "CANCELLED"


def hook_thread_executor(probe: Probe, module: ModuleType) -> None:
    def begin(account: Account, item: Any) -> None:
        # Since Python 3.14 the call is a tuple.
        function, args = item.task[:2] if hasattr(item, "task") else (item.fn, item.args)
        if account.engine is None:
            if not serves_the_jobs_loop(probe) and (account.role or is_chore(function)):
                account.role = "other"
                return
            account.become_lane("futures")
        account.streak = 0
        if item.future._state == "CANCELLED":
            return
        account.begin_task(*name_of(function, args))

    def run_item(run: Function, item: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if account.streak and _is_plain_call(item, account.streak_name):
            begin_tiny_task(account)
        else:
            probe.guard("thread pools", begin, account, item)
        try:
            return run(item, *args, **kwargs)
        finally:
            if getattr(item.future, "_exception", None) is not None:
                probe.note_task_error(item.future._exception)
            del item  # A failed task's exception keeps this frame, and the item keeps the exception.
            if account.engine:
                end_plain_task(account, NO_JOB)

    probe.patches.wrap(module._WorkItem, "run", run_item)
    hook_executor(probe, module.ThreadPoolExecutor)
