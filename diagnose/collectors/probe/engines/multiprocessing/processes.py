"""Child processes of `multiprocessing` and loky: what each is for, and its last words before `os._exit`."""

from __future__ import annotations

import select
import sys
from time import perf_counter
from types import ModuleType
from typing import Any

from ...accounting.accounts import STARTUP, WAIT, WORK
from ...accounting.tally import Tally
from ...context import Probe
from ...inspection.sizes import type_module, type_name
from ...wire import ChildEnding, ChildExit, ProcessRole, Role
from .._wrappers import Function, in_phase, name_of, preceded_by, submitting

_POOL_ENGINES = {
    "multiprocessing.pool": "multiprocessing",
    "multiprocess.pool": "multiprocess",
    "billiard.pool": "billiard",
    "concurrent.futures.process": "futures",
    "joblib.externals.loky.process_executor": "joblib",
}
# Their queues also carry what is no task, so their own hooks say where a task begins and ends.
_SELF_TIMED_ENGINES = {"mpire.worker": "mpire", "torch.utils.data._utils.worker": "pytorch"}
_SERVICES: dict[str, ProcessRole] = {
    "multiprocessing.managers": "manager",
    "multiprocess.managers": "manager",
    "billiard.managers": "manager",
    "distributed.process": "worker",
}


def hook_process(probe: Probe, module: ModuleType) -> None:
    # Since Python 3.13 a child flushes its queues and ends its daemons later, in an exit handler.
    tidies_up_later = "_exit_function" not in module.BaseProcess._bootstrap.__code__.co_names
    ending_pid, status = 0, None

    def live(bootstrap: Function, process: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal ending_pid, status
        probe.guard("process start", _begin, probe, process, module.__package__)
        try:
            status = bootstrap(process, *args, **kwargs)
            return status
        except RuntimeError as error:
            probe.guard("process end", _note_finished_work, probe, error)
            raise
        finally:
            account = probe.local.account
            if tidies_up_later and account.engine and not account.in_pool:
                ending_pid = probe.hello.pid
            else:
                probe.guard("process end", end_process, probe, status)

    def tidy_up_and_end(tidy_up: Function, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return tidy_up(*args, **kwargs)
        finally:
            if probe.hello.pid == ending_pid:
                probe.guard("process end", end_process, probe, status)

    def hook_util(util: ModuleType) -> None:
        probe.patches.wrap(util, "_exit_function", tidy_up_and_end)

    if tidies_up_later:
        probe.when_imported(f"{module.__package__}.util", hook_util)
    probe.patches.wrap(module.BaseProcess, "_bootstrap", live)
    probe.patches.wrap(module.BaseProcess, "start", submitting(probe, "Process", starts=True))


def _note_finished_work(probe: Probe, error: BaseException) -> None:
    """In some Pythons, a child that an executor's thread has forked tries to join itself as it ends.

    It then exits with status 1, though its work is done and nobody is the worse for it.
    """
    link = error.__traceback__
    while link is not None and "exitcode" not in link.tb_frame.f_code.co_varnames:
        link = link.tb_next
    if link is not None and link.tb_frame.f_locals.get("exitcode") == 0:
        probe.send(ChildEnding(perf_counter(), probe.hello.pid))


def hook_popen_fork(probe: Probe, module: ModuleType) -> None:
    """The sampler steps aside for a fork, so only the clock can keep that time from going to the next line."""
    starting = in_phase(probe, STARTUP)

    def launch(fork: Function, /, *args: Any, **kwargs: Any) -> Any:
        is_in_task = probe.local.account.engine
        return fork(*args, **kwargs) if is_in_task else starting(fork, *args, **kwargs)

    hook_popen(probe, module)
    probe.patches.wrap(module.Popen, "_launch", launch)


class _ReturnCode:
    """Hears `popen.returncode` being set. It has no `__get__`, so a read finds the object's own value at no cost.

    A hook on `poll` would be dear: a `Pool` polls every worker again and again while results wait to be read.
    """

    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    def __set__(self, popen: Any, code: int | None) -> None:
        attributes = vars(popen)
        known, attributes["returncode"] = attributes.get("returncode", 0), code
        if code is not None and known is None:
            self._probe.send(ChildExit(perf_counter(), attributes.get("pid"), code))


def hook_popen(probe: Probe, module: ModuleType) -> None:
    """Only a parent learns how its child ended, and only it knows whether that was its own doing."""
    probe.patches.replace(module.Popen, "returncode", _ReturnCode(probe))
    # `terminate`, `kill` and `interrupt` all go through the first; loky's class and Windows' have only the others.
    methods = vars(module.Popen)
    for name in ("_send_signal",) if "_send_signal" in methods else ("terminate", "kill"):
        if name in methods:
            probe.patches.wrap(module.Popen, name, preceded_by(probe, "process end", note_ending))


def note_ending(probe: Probe, popen: Any) -> None:
    # A broken executor signals all its workers, also the one whose death it has just noticed.
    if popen.returncode is None and not _is_ready(popen.sentinel):
        probe.send(ChildEnding(perf_counter(), popen.pid))


def _is_ready(descriptor: int) -> bool:
    if sys.platform == "win32":
        import _winapi

        return _winapi.WaitForSingleObject(descriptor, 0) == _winapi.WAIT_OBJECT_0
    if not hasattr(select, "poll"):
        return bool(select.select([descriptor], [], [], 0)[0])
    poller = select.poll()  # `select` refuses descriptors above 1023.
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))


def _home_of(process: Any, target: Any) -> str:
    """The module of what the process runs."""
    if type_name(target) in ("function", "method"):
        return str(getattr(target, "__module__", ""))
    return type_module(process if target is None else target)


def _begin(probe: Probe, process: Any, package: str) -> None:
    account, target = probe.local.account, vars(process).get("_target")
    home = _home_of(process, target)
    role, task = _SERVICES.get(home), None
    if role:
        account.switch(WORK)
    else:
        account.engine = _POOL_ENGINES.get(home) or _SELF_TIMED_ENGINES.get(home) or package
        account.in_pool = home in _POOL_ENGINES
        account.loops_on_queue = home not in _SELF_TIMED_ENGINES
        account.switch(STARTUP)
        if account.loops_on_queue and not account.in_pool:
            task = name_of(target)[0] if target else f"{type_name(process)}.run"
        account.tally = Tally(lambda: probe.guard("tally", probe.open_tally))
    name = str(vars(process).get("_name"))[:80]
    probe.send(Role(role or "worker", name, account.engine, _start_method(process, package), task))
    if task is not None:  # Last, since in a new process our own first steps can outlast a brief task.
        account.begin_task(task)
        account.ticket = "whole process"


def _start_method(process: Any, package: str) -> str | None:
    """A plain `Process` names none. It goes by the default, which `get_start_method` would fix if it were asked."""
    default = getattr(sys.modules.get(f"{package}.context"), "_default_context", None)
    chosen = getattr(default, "_actual_context", None)
    return getattr(type(process), "_start_method", None) or getattr(chosen, "_name", None)


def end_process(probe: Probe, status: object = None) -> None:
    account = probe.local.account
    if type(status) is int and status > 0 and not account.in_pool:  # A parent that waits for a result never asks.
        probe.send(ChildExit(perf_counter(), probe.hello.pid, status))
    if account.ticket != "whole process" and perf_counter() - account.task_start < 0.002:
        account.task = None  # The last item was the signal to stop.
    if account.engine:
        account.end_task(WAIT)
    probe.finish()
