"""Workers of `distributed`: their tasks, and what a free thread is waiting for."""

from __future__ import annotations

import os
from _operator import attrgetter
from _thread import allocate_lock
from time import perf_counter
from types import ModuleType
from typing import Any
from zlib import crc32

from ...accounting.accounts import SPILL, WAIT, Account
from ...context import Probe
from ...inspection.sizes import type_module
from ...machine import batch_job, memory_limit, read_small, usable_cores
from ...wire import Allowance, DaskWorkerWindow, Window
from .._wrappers import Function, in_phase, preceded_by
from ..dask.keys import begin_task, note_result
from . import links, notices
from .coroutines import CoroutineLanes, TimedCoroutine

_COUNTERS = {"disk-read": "spill_read_bytes", "disk-write": "spill_write_bytes"}
_key_of = attrgetter("key")


def hook_worker(probe: Probe, module: ModuleType) -> None:
    latecomer = Latecomer(probe)
    runner = "_run_task" if hasattr(module, "_run_task") else "apply_function"
    parameters = getattr(module, runner).__code__.co_varnames
    state_at, key_at = parameters.index("execution_state"), parameters.index("key")

    def begin(account: Account, args: tuple[Any, ...]) -> None:
        if account.worker is None or latecomer.adopted:
            latecomer.hand_over(account, args[state_at]["worker"])
        _begin(account, args[state_at]["worker"], args[key_at])
        probe.note_dask_task(account.task)

    def run_task(run: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        probe.guard("Dask tasks", begin, account, args)
        try:
            outcome = run(*args, **kwargs)
            probe.guard("Dask tasks", _note_outcome, probe, account, outcome)
            return outcome
        finally:
            account.end_task(WAIT)

    probe.watchers.append(WorkerWatcher(probe, module.Worker, latecomer))
    probe.patches.wrap(module, runner, run_task)
    probe.patches.wrap(module.Worker, "_register_with_scheduler", preceded_by(probe, "Dask notices", _announce))
    _hook_async_tasks(probe, module)
    _hook_actor_calls(probe, module, latecomer)


def _hook_actor_calls(probe: Probe, module: ModuleType, latecomer: Latecomer) -> None:
    """They run in a thread of their own. All calls of one method have one key, so that is only their name."""
    runner = "_run_actor" if hasattr(module, "_run_actor") else "apply_function_actor"
    parameters = getattr(module, runner).__code__.co_varnames
    state_at, key_at = parameters.index("execution_state"), parameters.index("key")

    def begin(account: Account, args: tuple[Any, ...]) -> None:
        latecomer.hand_over(account, args[state_at]["worker"])
        account.begin_task(str(args[key_at])[:80])

    def run_call(run: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        probe.guard("Dask tasks", begin, account, args)
        try:
            return run(*args, **kwargs)
        finally:
            account.end_task(WAIT)

    probe.patches.wrap(module, runner, run_call)


def _hook_async_tasks(probe: Probe, module: ModuleType) -> None:
    lanes = CoroutineLanes(probe)

    def begin(task: Any) -> Account:
        worker = module._worker_cvar.get()
        account = lanes.free_lane(_address_of(worker))
        _begin(account, worker, task.key if is_told_key else _newest_key(worker))
        return account

    async def run_task(run: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.guard("Dask tasks", begin, args[0])
        if account is None:
            return await run(*args, **kwargs)
        try:
            return await TimedCoroutine(run(*args, **kwargs), account)
        finally:
            account.end_task(WAIT)

    is_told_key = hasattr(module, "_run_task_async")
    probe.watchers.append(lanes)
    probe.patches.wrap(module, "_run_task_async" if is_told_key else "apply_function_async", run_task)


def _newest_key(worker: Any) -> Any:
    """The worker stamps a task with the time just before it runs it."""
    tasks = worker.state.tasks
    return max((key for key in worker.active_keys if key in tasks), key=lambda key: tasks[key].start_time or 0.0)


def hook_spill(probe: Probe, module: ModuleType) -> None:
    for method in ("__getitem__", "__setitem__"):
        probe.patches.wrap(module.Slow, method, in_phase(probe, SPILL))


def _announce(probe: Probe, worker: Any) -> None:
    probe.local.account.serves = True  # Data may arrive before the first window.
    notices.post(probe, kind="worker", name=worker.contact_address or worker.address)


def _address_of(worker: Any) -> str:
    """As the scheduler knows it."""
    return str(worker.contact_address or worker.address)


def _become_lane(account: Account, worker: Any) -> None:
    if account.worker is None:
        account.become_lane("distributed")
        account.worker = _address_of(worker)


def _begin(account: Account, worker: Any, key: Any) -> None:
    task = worker.state.tasks.get(key)
    begin_task(account, key, map(_key_of, list(task.dependencies)) if task else ())


def _note_outcome(probe: Probe, account: Account, outcome: dict[str, Any]) -> None:
    if outcome.get("op") == "task-erred":
        account.key = None  # It made nothing, so its next try is no repeat. A shuffle moves its tasks this way.
        error: Any = outcome.get("actual_exception", outcome.get("actual-exception"))  # As an older Dask spells it.
        if not type_module(error).startswith("distributed"):  # Those are signals to the scheduler.
            probe.note_task_error(error)
    note_result(account, outcome.get("result"))


class Latecomer:
    """Tasks that began before the hooks were in place: the sampler follows them by the worker's list of threads."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._lock = allocate_lock()
        self._until = perf_counter() + (2.0 if probe.hello.late else 0.0)
        self._has_looked = False
        self.adopted: dict[Account, tuple[dict[int, Any], int, Any]] = {}

    def tick(self, workers: list[Any]) -> None:
        if self._has_looked and not self.adopted and perf_counter() > self._until:
            return
        with self._lock:
            self._has_looked = True
            for account, (threads, ident, key) in list(self.adopted.items()):
                if threads.get(ident) != key:
                    account.end_task(WAIT)
                    del self.adopted[account]
            for worker in workers:
                for ident, key in list(worker.active_threads.items()):
                    self._adopt(worker, ident, key)

    def hand_over(self, account: Account, worker: Any) -> None:
        """The thread has reached our hook, and keeps its own account from here on."""
        with self._lock:
            if self.adopted.pop(account, None):
                account.end_task(WAIT)
            _become_lane(account, worker)

    def _adopt(self, worker: Any, ident: int, key: Any) -> None:
        account = self._probe.accounts.setdefault(ident, Account(perf_counter()))
        if account.worker is None:
            _become_lane(account, worker)
            _begin(account, worker, key)
            self.adopted[account] = (worker.active_threads, ident, key)


class WorkerWatcher:
    """Reads each worker's state from the sampler's thread. It holds no worker, so one that closes is freed."""

    def __init__(self, probe: Probe, worker_class: Any, latecomer: Latecomer) -> None:
        self._probe = probe
        self._latecomer = latecomer
        self._worker_class = worker_class
        self._levels: dict[str, DaskWorkerWindow] = {}
        self._introduced: set[str] = set()
        self._fetched: dict[str, tuple[float, int]] = {}
        """By address: when the last transfer that was counted ended, and the bytes up to it."""
        latecomer.tick(self._running())
        probe.worker_namespaces = self._namespaces

    def introduce_again(self) -> None:
        self._introduced = set()

    def _running(self) -> list[Any]:
        try:
            workers = list(self._worker_class._instances)
        except RuntimeError:  # A worker came or went just now.
            return []
        return [worker for worker in workers if getattr(worker, "status", None) and _is_up(worker)]

    def _namespaces(self) -> list[dict[str, Any]]:
        """What tasks have set on `get_worker()`, and the results that are in memory."""
        workers = self._running()
        stores = [getattr(_results_in_memory(worker), "d", worker.data) for worker in workers]
        return [worker.__dict__ for worker in workers] + [{"stored_results": store} for store in stores]

    def tick(self, elapsed: float) -> None:
        workers = self._running()
        self._latecomer.tick(workers)
        for worker in workers:
            state = worker.state
            levels = self._levels.setdefault(_address_of(worker), DaskWorkerWindow())
            levels.up += elapsed
            levels.ready += elapsed * (len(state.ready) + len(state.constrained))
            levels.paused += elapsed * (worker.status.name == "paused")
            levels.managed_bytes += elapsed * max(getattr(_results_in_memory(worker), "total_weight", state.nbytes), 0)
            if state.in_flight_tasks:
                levels.fetching += elapsed * max(state.nthreads - len(state.executing), 0)
                self._probe.keep_sampling()

    def add_to(self, window: Window) -> None:
        levels, self._levels = self._levels, {}
        if not levels:
            return
        if not self._introduced:
            window.allowance = _allowance()
        for worker in self._running():
            if _address_of(worker) in levels:
                self._add_facts(levels[_address_of(worker)], worker)
                window.rss = (worker.monitor.quantities["memory"] or [None])[-1]
        window.dask_workers = levels

    def _add_facts(self, levels: DaskWorkerWindow, worker: Any) -> None:
        loop = self._probe.accounts.get(worker.thread_id)
        if loop is not None:
            if loop.role == "main" and loop.meter:
                loop.meter.runs_user_code = False  # A spawned worker has only imported the user's script.
            loop.role, loop.serves = "scheduler" if loop.role == "scheduler" else "event-loop", True
        spills = dict(getattr(worker.data, "cumulative_metrics", {}))
        levels.spilled_bytes = getattr(worker.data, "spilled_total", (0, 0))[1]
        levels.counters = {name: spills.get((label, "bytes"), 0) for label, name in _COUNTERS.items()}
        levels.counters["fetched_bytes"] = self._fetched_bytes(worker)
        if _address_of(worker) not in self._introduced:
            self._introduced.add(_address_of(worker))
            levels.about = (str(worker.name)[:80], worker.state.nthreads, worker.memory_manager.memory_limit)

    def _fetched_bytes(self, worker: Any) -> int:
        """Dask keeps no total, only a log of the latest transfers."""
        last, total = self._fetched.get(_address_of(worker), (0.0, 0))
        log = list(worker.transfer_incoming_log)
        fresh = []
        for transfer in reversed(log):
            if transfer["stop"] == last:
                break
            fresh.append(transfer)
        total += sum(transfer["total"] for transfer in fresh)
        if _address_of(worker) in self._introduced:  # Else they may be from before the watch.
            links.note_slowest(self._probe, _address_of(worker), fresh)
        if log:
            self._fetched[_address_of(worker)] = (log[-1]["stop"], total)
        return total


def _results_in_memory(worker: Any) -> Any:
    """None for a worker that never spills."""
    return getattr(worker.data, "fast", None)


def _is_up(worker: Any) -> bool:
    return worker.status.name in ("running", "paused", "closing_gracefully")


def _allowance() -> Allowance:
    cores, limited_by = usable_cores()
    group: object = ""
    if limited_by == "affinity":
        group = sorted(os.sched_getaffinity(0))
    elif limited_by == "quota":
        group = read_small("/proc/self/cgroup")
    elif limited_by == "allocation":
        group = batch_job()
    return Allowance(cores, limited_by, f"{crc32(repr(group).encode()):x}", os.cpu_count(), memory_limit())
