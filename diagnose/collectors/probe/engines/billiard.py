"""billiard, Celery's fork of `multiprocessing`. Its processes and queues are as there, but its pool is its own."""

from __future__ import annotations

from time import perf_counter
from types import ModuleType
from typing import Any

from ..accounting.accounts import SERIALIZE, WAIT
from ..context import Probe
from ..wire import ChildEnding
from ._wrappers import Function, in_phase, preceded_by, taking_role
from .multiprocessing import hooks_for
from .multiprocessing.pickling import dumps_hook, hook_dump
from .multiprocessing.pools import hook_calls
from .multiprocessing.processes import end_process
from .multiprocessing.queues import hook_connection, hook_queues, take_item
from .multiprocessing.unpickling import hook_loads

_READY, _TASK = 1, 2


def _unwrap(message: Any) -> Any:
    """The pool sends pairs: a number for the kind of message, and its fields."""
    if type(message) is tuple and len(message) == 2 and type(message[0]) is int and type(message[1]) is tuple:
        kind, fields = message
        if kind == _TASK and len(fields) == 5:
            return fields
        if kind == _READY and len(fields) == 4:
            return fields[:3]
    return message


def hook_reduction(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.ForkingPickler, "dumps", dumps_hook(probe, 1, _unwrap))
    hook_dump(probe, module)


def hook_pipes(probe: Probe, module: ModuleType) -> None:
    hook_connection(probe, module)
    hook_loads(probe, module, "ForkingPickler")


def hook_pool_queues(probe: Probe, module: ModuleType) -> None:
    hook_queues(probe, module)
    hook_loads(probe, module, "ForkingPickler")
    probe.patches.wrap(module.SimpleQueue, "get_payload", in_phase(probe, WAIT))


def hook_pool(probe: Probe, module: ModuleType) -> None:
    timed = in_phase(probe, SERIALIZE)

    def begin_task(request: Any) -> None:
        account, task = probe.local.account, _unwrap(request)
        if account.in_pool and task is not request:
            take_item(account, task)

    def load_request(loads: Function, /, *args: Any) -> Any:
        request = timed(loads, *args)
        probe.guard("task names", begin_task, request)
        return request

    def work_loop(loop: Function, /, *args: Any, **kwargs: Any) -> Any:
        probe.local.account.switch(WAIT)
        return loop(*args, **kwargs)

    wrap = probe.patches.wrap
    wrap(module, "pickle_loads", load_request)
    wrap(module.Worker, "workloop", work_loop)
    wrap(module.Worker, "_do_exit", preceded_by(probe, "process end", _leave))
    wrap(module.TaskHandler, "body", taking_role(probe, "feeder"))
    wrap(module.ResultHandler, "body", taking_role(probe, "collector"))
    hook_calls(probe, module.Pool)


def _leave(probe: Probe, worker: object) -> None:
    """A worker that is told to stop leaves by `os._exit`, with a status that is not 0. That is no death."""
    if probe.local.account.task is None:
        probe.send(ChildEnding(perf_counter(), probe.hello.pid))
    end_process(probe)


HOOKS = {
    **hooks_for("billiard"),
    "billiard.reduction": hook_reduction,
    "billiard.connection": hook_pipes,
    "billiard.queues": hook_pool_queues,
    "billiard.pool": hook_pool,
}
