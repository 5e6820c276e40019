"""Which other host a worker waited for the longest. Only that one is told, or the records would grow with all pairs."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from ...context import Probe
from ...wire import Event

_LARGE_BYTES = 100_000  # The time of a smaller transfer is latency, and says nothing of the link's rate.


def note_slowest(probe: Probe, address: str, transfers: list[dict[str, Any]]) -> None:
    """`transfers` are new entries of the worker's log of what it fetched."""
    by_host: dict[str, list[dict[str, Any]]] = {}
    for transfer in transfers:
        if transfer["total"] >= _LARGE_BYTES and _host(transfer["who"]) != _host(address):
            by_host.setdefault(_host(transfer["who"]), []).append(transfer)
    if by_host:
        slowest = max(by_host.values(), key=_seconds)
        size = sum(transfer["total"] for transfer in slowest)
        facts = {"address": address, "peer": str(slowest[0]["who"]), "bytes": size, "seconds": _seconds(slowest)}
        probe.send(Event(perf_counter(), "transfer", facts))


def _host(address: str) -> str:
    return "" if address.startswith("inproc") else address.rpartition(":")[0]


def _seconds(transfers: list[dict[str, Any]]) -> float:
    """In which at least one was under way."""
    total = reached = 0.0
    for start, stop in sorted((transfer["start"], transfer["stop"]) for transfer in transfers):
        total += max(stop - max(start, reached), 0.0)
        reached = max(reached, stop)
    return total
