"""The scheduler of `distributed`: how much work is ready, why it stays where it is, and which workers were lost."""

from __future__ import annotations

from itertools import islice
from types import ModuleType
from typing import Any

from ...context import Probe
from ...wire import DaskSchedulerWindow, Scalar, Window
from .._wrappers import Function
from ..dask.keys import group_of
from . import departures, notices
from .batch_jobs import BatchJobs


def hook_scheduler(probe: Probe, module: ModuleType) -> None:
    def noted_event(log_event: Function, scheduler: Any, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 2 and type(args[1]) is dict:
            probe.guard("scheduler events", _note_event, probe, scheduler, *args)
        return log_event(scheduler, *args, **kwargs)

    probe.watchers.append(SchedulerWatcher(probe, module.Scheduler))
    probe.patches.wrap(module.Scheduler, "log_event", noted_event)


def _note_event(probe: Probe, scheduler: Any, topic: Any, message: dict[str, Any]) -> None:
    if topic == "all" and message.get("action") == "add-worker":
        address = scheduler.address
        tls = notices.credentials(address, scheduler.security)
        notices.post(probe, kind="joined", scheduler=scheduler.id, address=address, tls=tls, name=message["worker"])
    departures.send(probe, departures.events_in(topic, message))


def pile_up(scheduler: Any) -> dict[str, Scalar] | None:
    """What ties the tasks to the fullest worker, if another has threads free."""
    workers = list(scheduler.workers.values())
    fullest = max(workers, key=lambda worker: len(worker.processing) - worker.nthreads, default=None)
    if fullest is None or not any(len(worker.processing) < worker.nthreads for worker in workers):
        return None
    tasks = list(fullest.processing)
    if len(tasks) <= fullest.nthreads:
        return None
    task = tasks[0]
    inputs = [need for need in islice(list(task.dependencies), 50) if fullest in (need.who_has or ())]
    largest = max(inputs, key=lambda need: need.nbytes, default=None)
    return {
        "address": fullest.address,
        "assigned_tasks": len(tasks),
        "task": group_of(task.key),
        "pinned": bool(task.worker_restrictions or task.host_restrictions) and not task.loose_restrictions,
        "resources": ", ".join(map(str, task.resource_restrictions or ())) or None,
        "actor": bool(task.actor or (largest and largest.actor)),
        "input": largest and group_of(largest.key),
        "input_type": largest and str(largest.type).rpartition(".")[2],
        "input_bytes": largest and largest.nbytes,
        "input_copies": largest and len(largest.who_has or ()),
        "input_scattered": largest and largest.run_spec is None,
        "stealing": "stealing" in scheduler.extensions and "stealing" in scheduler.periodic_callbacks,
    }


def _waiting(scheduler: Any) -> int:
    """Tasks that lack an input, in the newest groups: a job may have made millions."""
    try:
        groups = list(islice(reversed(scheduler.task_groups.values()), 200))
    except RuntimeError:  # A group came or went just now.
        return 0
    return int(sum(group.states.get("waiting", 0) for group in groups))


class SchedulerWatcher:
    def __init__(self, probe: Probe, scheduler_class: Any) -> None:
        self._probe = probe
        self._scheduler_class = scheduler_class
        self._levels: dict[str, float] = {}
        self._elapsed = 0.0
        self._batch_jobs = BatchJobs(probe)

    def _running(self) -> list[Any]:
        try:
            schedulers = list(self._scheduler_class._instances)
        except RuntimeError:  # One came or went just now.
            return []
        return [each for each in schedulers if getattr(getattr(each, "status", None), "name", "") == "running"]

    def tick(self, elapsed: float) -> None:
        for scheduler in self._running():
            for name in ("queued", "unrunnable"):
                self._levels[name] = self._levels.get(name, 0.0) + elapsed * len(getattr(scheduler, name))
        self._elapsed += elapsed

    def add_to(self, window: Window) -> None:
        levels, elapsed, self._levels, self._elapsed = self._levels, self._elapsed, {}, 0.0
        schedulers = []
        for scheduler in self._running():
            for name, level in {"waiting": _waiting(scheduler), **self._batch_jobs.levels(scheduler)}.items():
                levels[name] = levels.get(name, 0.0) + elapsed * level
            loop = self._probe.accounts.get(scheduler.thread_id)
            if loop is not None:
                loop.role = "scheduler"
            schedulers.append(DaskSchedulerWindow(scheduler.id, len(scheduler.workers), pile_up(scheduler)))
        if schedulers:
            window.dask_schedulers, window.gauges = schedulers, levels
