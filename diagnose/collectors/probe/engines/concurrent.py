"""`concurrent.futures`: who submits what, and the lanes of a thread pool."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ..accounting.accounts import WAIT, Account
from ..context import Probe
from ._wrappers import FUNCTION, METHOD, Function, many_calls, name_of, one_call, submitting

# Engines use these pools for their own chores.
_SERVICE_THREADS = ("asyncio", "Dask-Offload", "Dask-Callback", "Dask-Actor", "Dask-Event", "Dask-GetAddrInfo")
# Pools with no name are known by what they run: they split a shuffle's data, convert a frame, or look up a host.
_CHORE_MODULES = ("distributed.utils", "pyarrow.pandas_compat", "tornado.netutil")
# pandas parses a large file in a pool of its own. Its public functions may well be the job's tasks.
_CSV_PARSERS = "pandas.io.parsers."


def _is_chore_function(function: Any) -> bool:
    if type(function) is METHOD:
        function = function.__func__
    if type(function) is not FUNCTION or type(function.__module__) is not str:
        return False
    if function.__module__.startswith(_CSV_PARSERS):
        return not function.__name__.startswith("read")
    return function.__module__ in _CHORE_MODULES


def _is_chore(function: Any) -> bool:
    if _is_chore_function(function):
        return True
    return bool(sys.modules["threading"].current_thread().name.startswith(_SERVICE_THREADS))


def _serves_the_jobs_loop(probe: Probe) -> bool:
    name = sys.modules["threading"].current_thread().name
    return probe.traffic.uses_loop_executor and name.startswith("asyncio")


def hook_thread_executor(probe: Probe, module: ModuleType) -> None:
    def begin(account: Account, item: Any) -> None:
        # Since Python 3.14 the call is a tuple.
        function, args = item.task[:2] if hasattr(item, "task") else (item.fn, item.args)
        if account.engine is None:
            if not _serves_the_jobs_loop(probe) and (account.role or _is_chore(function)):
                account.role = "other"
                return
            account.become_lane("futures")
        if item.future._state == "CANCELLED":
            return
        account.begin_task(*name_of(function, args))

    def run_item(run: Function, item: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        probe.guard("thread pools", begin, account, item)
        try:
            return run(item, *args, **kwargs)
        finally:
            del item  # A failed task's exception keeps this frame, and the item keeps the exception.
            if account.engine:
                account.end_task(WAIT)

    probe.patches.wrap(module._WorkItem, "run", run_item)
    _hook_executor(probe, module.ThreadPoolExecutor)


def hook_process_executor(probe: Probe, module: ModuleType) -> None:
    _hook_executor(probe, module.ProcessPoolExecutor)
    probe.patches.wrap(module.ProcessPoolExecutor, "__init__", submitting(probe, "Executor", starts=True))


def _hook_executor(probe: Probe, executor: Any) -> None:
    def read_call(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
        known = vars(args[0])
        size = known.get("_max_workers")
        if type(size) is int and size > probe.traffic.executor_size:
            if not known.get("_thread_name_prefix", "").startswith(_SERVICE_THREADS):
                probe.traffic.executor_size = size
        return one_call(args, kwargs)

    noted_submit = submitting(probe, "Executor.submit", read_call)

    def submit(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and _is_chore_function(args[1]):
            return original(*args, **kwargs)
        return noted_submit(original, *args, **kwargs)

    probe.patches.wrap(executor, "submit", submit)
    probe.patches.wrap(executor, "map", submitting(probe, "Executor.map", many_calls))


HOOKS = {"concurrent.futures.thread": hook_thread_executor, "concurrent.futures.process": hook_process_executor}
