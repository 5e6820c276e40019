"""mpire. Its workers are processes of `multiprocessing` or `multiprocess`, or threads, each with a queue of its own."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..accounting.accounts import SEND, WAIT, Account
from ..context import Probe
from ._wrappers import Function, name_of, one_call, preceded_by, sending, submitting, taking_role


def hook_pool(probe: Probe, module: ModuleType) -> None:
    wrap, pool = probe.patches.wrap, module.WorkerPool
    # Every `map` ends in a generator, which cannot be hooked. It checks its parameters once.
    wrap(module, "check_map_parameters", submitting(probe, "WorkerPool.map", _count_items))
    wrap(pool, "apply_async", submitting(probe, "WorkerPool.apply", one_call))
    wrap(pool, "_start_workers", submitting(probe, "WorkerPool", starts=True))
    wrap(pool, "_results_handler", taking_role(probe, "collector"))


def _count_items(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
    items, length = args[1:3]
    if type(items) in (list, tuple, range):
        return (), len(items)
    return (), length if type(length) is int else 0


def hook_worker(probe: Probe, module: ModuleType) -> None:
    def run_item(run: Function, worker: Any, call: Any, /, *args: Any) -> Any:
        account = probe.local.account
        if account.task is None:
            probe.guard("task names", _begin_chunk, account, call)
        else:
            account.items += 1
        return run(worker, call, *args)

    probe.patches.wrap(module.AbstractWorker, "run", preceded_by(probe, "thread pools", _become_lane))
    probe.patches.wrap(module.AbstractWorker, "_run_func", run_item)


def _become_lane(probe: Probe, worker: object) -> None:
    if probe.local.account.engine is None:
        probe.local.account.become_lane("mpire")


def _begin_chunk(account: Account, call: Any) -> None:
    """`call` is a helper of mpire's, bound to the user's function."""
    account.begin_task(name_of(call.args[0])[0])


def hook_comms(probe: Probe, module: ModuleType) -> None:
    send_results = sending(probe, "result")

    def get_task(get: Function, /, *args: Any) -> Any:
        probe.local.account.end_task(WAIT)
        return get(*args)

    def add_results(add: Function, /, *args: Any) -> Any:
        account = probe.local.account
        if account.task is None:
            return send_results(add, *args)
        account.end_task(SEND)
        try:
            return send_results(add, *args)
        finally:
            account.switch(WAIT)

    probe.patches.wrap(module.WorkerComms, "get_task", get_task)
    probe.patches.wrap(module.WorkerComms, "add_results", add_results)
    probe.patches.wrap(module.WorkerComms, "add_task", sending(probe, "task"))


HOOKS = {"mpire.pool": hook_pool, "mpire.worker": hook_worker, "mpire.comms": hook_comms}
