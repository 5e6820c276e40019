"""Why a Dask worker left. The scheduler calls only a retirement expected, and old releases not even that."""

from __future__ import annotations

from time import perf_counter
from types import ModuleType
from typing import Any

from ...context import Probe
from ...wire import Event
from .._wrappers import Function
from ..dask.keys import group_of

# The reasons that a closing worker gives. Any other is a fault, such as a failed heartbeat.
# A nanny says "nanny-close" when a cluster scales down; one that got a signal says so instead.
_ASKED = ("restart", "scheduler-close", "worker-lifetime", "worker-close-gracefully", "nanny-close")
_CLEAN = ("worker-close", "signal-")


def events_in(topic: Any, message: dict[str, Any]) -> list[dict[str, Any]]:
    """What one of the scheduler's events says of departures, in the recording's terms."""
    action = message.get("action")
    if topic == "worker-restart-memory":
        return [_memory_kill(message["worker"], message.get("rss"))]
    if action == "closing-worker":
        return _goodbye(topic, str(message.get("reason")))
    if topic != "all":
        return []
    if action == "remove-worker":
        return [_removal(message)]
    if action == "retire-workers":
        addresses = message.get("retired", message.get("workers", ()))
    elif action == "restart-workers" and message.get("client"):  # The scheduler itself restarts silent workers.
        addresses = message.get("workers", ())
    else:
        return []
    return [_leaving(address, asked=True, afterwards=True) for address in addresses]


def _memory_kill(address: Any, rss: int | None) -> dict[str, Any]:
    return {"event": "memory-kill", "address": address, "rss_bytes": rss}


def _leaving(address: Any, asked: bool, afterwards: bool = False) -> dict[str, Any]:
    return {"event": "worker-leaving", "address": str(address), "asked": asked, "afterwards": afterwards}


def _goodbye(address: Any, reason: str) -> list[dict[str, Any]]:
    asked = any(words in reason for words in _ASKED)
    return [_leaving(address, asked)] if asked or reason.startswith(_CLEAN) else []


def _removal(message: dict[str, Any]) -> dict[str, Any]:
    assigned = list(message.get("processing-tasks", ()))
    return {
        "event": "worker-lost",
        "address": message["worker"],
        "expected": bool(message.get("expected")),
        "assigned_tasks": len(assigned),
        "lost_results": len(message.get("lost-computed-tasks", ())),
        "task": group_of(assigned[0]) if assigned else None,
    }


def send(probe: Probe, events: list[dict[str, Any]]) -> None:
    for event in events:
        probe.send(Event(perf_counter(), event.pop("event"), event))


def note_dismissals(probe: Probe, cluster: Any) -> None:
    """A cluster that scales down or closes does not retire its workers. On a batch system it cancels their jobs."""
    dismissed = {str(name) for name in cluster.workers if name not in cluster.worker_spec}
    if not dismissed:
        return
    for address, worker in list(cluster.scheduler_info.get("workers", {}).items()):
        name = str(worker.get("name"))
        # The workers of one batch job have its name and a number.
        if name in dismissed or name.rpartition("-")[0] in dismissed:
            send(probe, [_leaving(address, asked=True)])


def hook_memory_monitor(probe: Probe, module: ModuleType) -> None:
    """For releases whose nanny kills a worker without telling the scheduler why."""

    def note_kill(manager: Any, nanny: Any, before: int) -> None:
        if manager._last_terminated_pid != before:
            send(probe, [_memory_kill(nanny.worker_address, None)])

    def watched_monitor(monitor: Function, manager: Any, nanny: Any) -> Any:
        before = getattr(manager, "_last_terminated_pid", -1)
        result = monitor(manager, nanny)
        probe.guard("Dask memory kills", note_kill, manager, nanny, before)
        return result

    manager_class = module.NannyMemoryManager
    if "log_event" not in manager_class.memory_monitor.__code__.co_names:
        probe.patches.wrap(manager_class, "memory_monitor", watched_monitor)
