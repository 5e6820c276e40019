"""What the scheduler remembers from before the watch. Reading it runs no code of ours there."""

import contextlib
from typing import Any, NamedTuple

from diagnose.collectors.dask_cluster.connection import Connection, RefusedError
from diagnose.collectors.probe.engines.distributed.departures import events_in
from diagnose.recording.model import Scalar

MAX_GROUPS = 20
MAX_DEPARTURES = 100
"""Each costs one more request."""


class PastEvent(NamedTuple):
    time: float | None
    """On the scheduler's clock; None for a total up to now."""
    kind: str
    facts: dict[str, Scalar]


async def logged_events(connection: Connection) -> list[PastEvent]:
    events = await _events_on(connection, "all") + await _events_on(connection, "worker-restart-memory")
    # A closing worker gives its reason under its own address.
    removed = [str(event.facts["address"]) for event in events if event.kind == "worker-lost"]
    for address in set(removed[-MAX_DEPARTURES:]):
        events += await _events_on(connection, address)
    return events


async def _events_on(connection: Connection, topic: str) -> list[PastEvent]:
    found = []
    with contextlib.suppress(RefusedError):
        for time, message in await connection.ask("events", topic=topic) or ():
            if isinstance(message, dict):
                found += [PastEvent(time, facts.pop("event"), facts) for facts in events_in(topic, message)]
    return found


async def task_states(connection: Connection) -> dict[str, dict[str, int]]:
    """How many tasks of each name are in each state now. Those that the scheduler has forgotten are in none."""
    try:
        return dict(await connection.ask("get_task_prefix_states") or {})
    except RefusedError:
        return {}


async def read_history(connection: Connection) -> list[PastEvent]:
    events = await logged_events(connection)
    for address, worker in connection.identity["workers"].items():
        if spilled := spilled_bytes(worker):
            events.append(PastEvent(None, "spill", {"address": address, "spilled_bytes": spilled}))
    return events + _held_results(await task_states(connection))


def _held_results(states_by_name: dict[str, dict[str, int]]) -> list[PastEvent]:
    """No count of finished tasks follows from the states: a `released` task may never have run."""
    held = [(states.get("memory", 0), states.get("erred", 0), name) for name, states in states_by_name.items()]
    held.sort(reverse=True)
    if rest := held[MAX_GROUPS:]:
        held[MAX_GROUPS:] = [(sum(each[0] for each in rest), sum(each[1] for each in rest), "(others)")]
    return [
        PastEvent(None, "held-results", {"task": name[:80], "count": count, "failed": failed})
        for count, failed, name in held
        if count or failed
    ]


def spilled_bytes(worker: dict[str, Any]) -> int:
    return int(worker.get("metrics", {}).get("spilled_bytes", {}).get("disk", 0))
