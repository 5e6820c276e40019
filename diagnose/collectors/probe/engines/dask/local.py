"""Dask's threaded and process schedulers. They run on executors, whose lanes get Dask's names and keys here."""

from __future__ import annotations

from operator import getitem
from types import ModuleType
from typing import Any

from ...accounting.accounts import SERIALIZE, WORK, Account
from ...accounting.traffic import NOWHERE
from ...context import Probe
from .._wrappers import Function, in_phase
from .keys import begin_task, note_result


def hook_local(probe: Probe, module: ModuleType) -> None:
    def note_compute(state: Any) -> None:
        traffic = probe.traffic
        traffic.submitted(traffic.caller(), "compute", (), len(state["ready"]) + len(state["waiting"]))

    def noted_start(start_state: Function, /, *args: Any, **kwargs: Any) -> Any:
        state = start_state(*args, **kwargs)
        probe.guard("compute", note_compute, state)
        return state

    def execute_task(
        execute: Function, key: Any, task_info: Any, dumps: Any, loads: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        account = probe.local.account
        if account.engine is None or account.worker or (account.task or _BATCH) != _BATCH:
            return execute(key, task_info, dumps, loads, *args, **kwargs)  # Synchronous, or within a task.
        probe.guard("Dask tasks", _begin, account, key, task_info)
        if type(task_info) is bytes:
            dumps, loads = _MeasuredDumps(probe, dumps, "result"), _keyed_loads(probe, account, key, loads)
        try:
            return execute(key, task_info, _noting_result(probe, account, dumps), loads, *args, **kwargs)
        finally:
            account.end_task(WORK)

    probe.patches.wrap(module, "start_state_from_dask", noted_start)
    if module.execute_task.__code__.co_varnames[:4] != ("key", "task_info", "dumps", "loads"):
        raise TypeError("execute_task takes other arguments")
    probe.patches.wrap(module, "execute_task", execute_task)


_BATCH = "batch_execute_tasks"


def _begin(account: Account, key: Any, task_info: Any) -> None:
    account.engine = "dask"
    begin_task(account, key, task_info[1] if type(task_info) is tuple else ())


def _keyed_loads(probe: Probe, account: Account, key: Any, loads: Function) -> Function:
    def load_task(data: bytes) -> Any:
        task_info = in_phase(probe, SERIALIZE)(loads, data)
        probe.guard("Dask tasks", _begin, account, key, task_info)
        return task_info

    return load_task


def _noting_result(probe: Probe, account: Account, dumps: Function) -> Function:
    def dump_result(message: Any) -> Any:
        probe.guard("Dask tasks", lambda: note_result(account, message[0]))
        return dumps(message)

    return dump_result


def hook_multiprocessing(probe: Probe, module: ModuleType) -> None:
    at = module.get_async.__code__.co_varnames.index("dumps")
    no_pickling = module.get_async.__globals__["identity"]

    def measured_get(get_async: Function, /, *args: Any, **kwargs: Any) -> Any:
        if args[at] is not no_pickling:
            args = (*args[:at], _MeasuredDumps(probe, args[at], "task"), *args[at + 1 :])
        return get_async(*args, **kwargs)

    probe.patches.wrap(module, "get_async", measured_get)


class _MeasuredDumps:
    def __init__(self, probe: Probe, dumps: Function, kind: str) -> None:
        self._probe, self._dumps, self._kind = probe, dumps, kind

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends its `dumps` along with each task: the worker gets the original."""
        return getitem, ((self._dumps,), 0)

    def __call__(self, message: Any) -> Any:
        probe, account = self._probe, self._probe.local.account
        previous = account.switch(SERIALIZE)
        began = account.since
        try:
            data = self._dumps(message)
        finally:
            account.switch(previous)
        if type(data) is bytes:
            site = probe.traffic.last_site if self._kind == "task" else NOWHERE
            seconds = account.since - began
            probe.guard("payloads", probe.traffic.sent, site, self._kind, account.task, message, len(data), seconds)
        return data
