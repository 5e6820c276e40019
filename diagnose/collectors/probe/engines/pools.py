"""Pools and executors: who submits what, and the lanes of those that use threads."""

from __future__ import annotations

import sys

from ..accounts import SEND, WAIT
from .wrappers import name_of, submitting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..accounts import Account
    from ..core import Probe
    from .wrappers import Function

# Engines use these pools for their own chores.
_SERVICE_THREADS = ("asyncio", "Dask-Offload", "Dask-Callback", "Dask-Actor", "Dask-Event", "Dask-GetAddrInfo")


def _one_call(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
    return (name_of(args[1], args[2:])[0],), 1


def _many_calls(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
    items = args[2] if len(args) > 2 else None
    return _one_call(args[:2], kwargs)[0], len(items) if type(items) in (list, tuple, range) else 0  # type: ignore[arg-type]


def hook_pool(probe: Probe, module: Any) -> None:
    def around_worker(worker: Function) -> Function:
        def pool_worker(*args: Any, **kwargs: Any) -> Any:
            if len(args) > 1 and type(args[0]).__module__ == "_queue":
                account = probe.local.account
                account.become_lane("threading")
                args = (_Inbox(probe, account, args[0]), _Outbox(account, args[1]), *args[2:])
            elif len(args) > 1 and type(args[1]).__name__ == "CustomizablePicklingQueue":
                args = (args[0], _JoblibOutbox(probe, args[1]), *args[2:])
            return worker(*args, **kwargs)

        return pool_worker

    def around_setup(setup: Function) -> Function:
        def setup_queues(pool: Any, *args: Any, **kwargs: Any) -> None:
            setup(pool, *args, **kwargs)
            # The pool's two threads do nothing else, so timing each message would only cost.
            try:
                pool._quick_put, pool._quick_get = map(probe.patches.unhooked, (pool._quick_put, pool._quick_get))
            except AttributeError:
                pass

        return setup_queues

    wrap, pool = probe.patches.wrap, module.Pool
    wrap(module, "worker", around_worker)
    wrap(pool, "_setup_queues", around_setup)
    wrap(pool, "__init__", submitting(probe, "Pool", starts=True))
    wrap(pool, "_map_async", submitting(probe, "Pool.map", _many_calls))
    wrap(pool, "imap", submitting(probe, "Pool.imap", _many_calls))
    wrap(pool, "imap_unordered", submitting(probe, "Pool.imap", _many_calls))
    wrap(pool, "apply", submitting(probe, "Pool.apply", _one_call))
    wrap(pool, "apply_async", submitting(probe, "Pool.apply_async", _one_call))


def _name_of_item(item: Any) -> tuple[str, int]:
    return name_of(item[2], item[3])


class _Inbox:
    def __init__(self, probe: Probe, account: Account, queue: Any) -> None:
        self._probe, self._account, self._queue = probe, account, queue

    def get(self) -> Any:
        item = self._queue.get()
        if item is not None and self._probe.active:
            self._account.begin_task(*self._probe.guard("task names", _name_of_item, item) or ("task", 1))
        return item


class _Outbox:
    def __init__(self, account: Account, queue: Any) -> None:
        self._account, self._queue = account, queue

    def put(self, item: Any) -> None:
        self._account.end_task(WAIT)
        self._queue.put(item)


class _JoblibOutbox:
    """joblib's "multiprocessing" backend has a pickler of its own, so no other hook sees a task's result leave."""

    def __init__(self, probe: Probe, queue: Any) -> None:
        self._probe, self._queue, self._reader = probe, queue, queue._reader

    def put(self, item: Any) -> None:
        account = self._probe.local.account
        account.ticket = None
        account.end_task(SEND)
        if account.tally is not None:  # The pool may end this process once it has the result.
            self._probe.guard("tally", account.tally.store, account)
        self._queue.put(item)


def hook_thread_executor(probe: Probe, module: Any) -> None:
    def begin(account: Account, item: Any) -> None:
        if account.engine is None:
            if account.role or sys.modules["threading"].current_thread().name.startswith(_SERVICE_THREADS):
                account.role = "other"
                return
            account.become_lane("futures")
        if item.future._state == "CANCELLED":
            return
        # Since Python 3.14 the call is a tuple.
        function, args = item.task[:2] if hasattr(item, "task") else (item.fn, item.args)
        account.begin_task(*name_of(function, args))

    def around_run(run: Function) -> Function:
        def run_item(item: Any, *args: Any, **kwargs: Any) -> Any:
            account = probe.local.account
            probe.guard("thread pools", begin, account, item)
            try:
                return run(item, *args, **kwargs)
            finally:
                if account.engine:
                    account.end_task(WAIT)

        return run_item

    probe.patches.wrap(module._WorkItem, "run", around_run)
    _hook_executor(probe, module.ThreadPoolExecutor)


def hook_process_executor(probe: Probe, module: Any) -> None:
    _hook_executor(probe, module.ProcessPoolExecutor)
    probe.patches.wrap(module.ProcessPoolExecutor, "__init__", submitting(probe, "Executor", starts=True))


def _hook_executor(probe: Probe, executor: Any) -> None:
    def read_call(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
        known = vars(args[0])
        size = known.get("_max_workers")
        if type(size) is int and size > probe.traffic.executor_size:
            if not known.get("_thread_name_prefix", "").startswith(_SERVICE_THREADS):
                probe.traffic.executor_size = size
        return _one_call(args, kwargs)

    probe.patches.wrap(executor, "submit", submitting(probe, "Executor.submit", read_call))
    probe.patches.wrap(executor, "map", submitting(probe, "Executor.map", _many_calls))


def hook_joblib(probe: Probe, module: Any) -> None:
    probe.patches.wrap(module.Parallel, "__call__", submitting(probe, "Parallel"))
