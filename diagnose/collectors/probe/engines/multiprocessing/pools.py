"""`Pool`: who submits what, and the hooks that its workers get."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import SEND
from ...context import Probe
from .._submit_loops import submitting_one
from .._wrappers import Function, many_calls, one_call, submitting
from .fast_path import quick_get, quick_put, quick_send
from .pickling import note_result
from .queues import take_item
from .senders import is_standard
from .thread_lanes import ThreadLane


def hook_pool(probe: Probe, module: ModuleType) -> None:
    def pool_worker(worker: Function, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and type(args[0]).__module__ == "_queue":
            lane = ThreadLane(probe, args[0], args[1])
            args = (lane, lane, *args[2:])
        elif len(args) > 1 and type(args[0]).__module__ == "multiprocessing.queues":
            probe.guard("Pool", add_short_cuts, probe, args[0], args[1])
        elif len(args) > 1 and type(args[1]).__name__ == "CustomizablePicklingQueue":
            args = (args[0], _JoblibOutbox(probe, args[1]), *args[2:])
        return worker(*args, **kwargs)

    def setup_queues(setup: Function, pool: Any, /, *args: Any, **kwargs: Any) -> None:
        setup(pool, *args, **kwargs)
        # The pool's two threads do nothing else, so timing each message would only cost.
        try:
            pool._quick_put, pool._quick_get = map(probe.patches.unhooked, (pool._quick_put, pool._quick_get))
        except AttributeError:
            return
        probe.guard("Pool", _add_feeders_short_cut, probe, pool)

    wrap, pool = probe.patches.wrap, module.Pool
    wrap(module, "worker", pool_worker)
    wrap(pool, "_setup_queues", setup_queues)
    hook_calls(probe, pool)
    hook_errors(probe, module.ExceptionWithTraceback)


def hook_errors(probe: Probe, wrapper: Any) -> None:
    """A worker process wraps each task's error in this class, so a task that succeeds pays nothing."""

    def wrap_error(init: Function, wrapped: Any, error: BaseException, /, *args: Any, **kwargs: Any) -> None:
        probe.note_task_error(error)
        init(wrapped, error, *args, **kwargs)

    probe.patches.wrap(wrapper, "__init__", wrap_error)


def hook_calls(probe: Probe, pool: Any) -> None:
    wrap = probe.patches.wrap
    wrap(pool, "__init__", submitting(probe, "Pool", starts=True))
    wrap(pool, "_map_async", submitting(probe, "Pool.map", many_calls))
    wrap(pool, "imap", submitting(probe, "Pool.imap", many_calls))
    wrap(pool, "imap_unordered", submitting(probe, "Pool.imap", many_calls))
    wrap(pool, "apply", submitting(probe, "Pool.apply", one_call))
    wrap(pool, "apply_async", submitting_one(probe, "Pool.apply_async"))


def _add_feeders_short_cut(probe: Probe, pool: Any) -> None:
    if is_standard(pool._quick_put):
        pool._quick_put = quick_send(probe, pool._quick_put)


def add_short_cuts(probe: Probe, tasks: Any, results: Any) -> None:
    if probe.local.account.in_pool and is_standard(results.put):
        results.put = quick_put(probe, results.put, note_result)
        tasks.get = quick_get(probe, tasks.get, take_item)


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
