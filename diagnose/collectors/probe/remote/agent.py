"""On a worker's process: hands its records to the relay on request."""

from __future__ import annotations

import sys
from typing import Any

from ..wire import Role
from .attachment import Attachment, Lease, Resender

LEASE_S = 20.0


def arrive(orders: dict[str, Any]) -> None:
    workers = _workers_of(orders["worker"])
    handlers = [worker.handlers[orders["op"]] for worker in workers if orders["op"] in worker.handlers]
    agent = handlers[0].__self__ if handlers else Agent(orders, workers)
    agent.serve(workers)


def _workers_of(address: str) -> list[Any]:
    """The worker at `address`, and those of the same cluster that share its process."""
    workers = [each for each in list(sys.modules["distributed.worker"].Worker._instances) if _is_up(each)]
    asked = [each for each in workers if address in (each.address, each.contact_address)] or workers
    return [each for each in workers if each.scheduler.address == asked[0].scheduler.address]


def _is_up(worker: Any) -> bool:
    return worker.status.name not in ("closing", "closed", "failed") and bool(worker.listeners)


class Agent:
    def __init__(self, orders: dict[str, Any], workers: list[Any]) -> None:
        self._op = orders["op"]
        self._tables: dict[str, dict[str, Any]] = {}
        self._resender = Resender()
        self._attachment = Attachment(orders)
        self._lease = Lease(LEASE_S, self._leave)
        if len(workers) == 1 and not _has_other_parts():
            self._attachment.listener.note(Role("worker", "Dask worker"))

    def serve(self, workers: list[Any]) -> None:
        for worker in workers:
            worker.handlers[self._op] = self.answer
            self._tables[worker.contact_address or worker.address] = worker.handlers

    def answer(self, received: int = 0, wanted: str = "news") -> dict[str, Any]:
        self._lease.renew()
        has_left = wanted == "last" or self._attachment.is_broken
        if has_left:
            self._leave()
        elif wanted == "all":
            self._attachment.flush()
        reply = self._resender.reply(received, self._attachment.take())
        return {**reply, "stream": self._attachment.stream, "workers": list(self._tables), "left": has_left}

    def _leave(self) -> None:
        self._lease.cancel()
        for handlers in self._tables.values():
            handlers.pop(self._op, None)
        self._attachment.end()


def _has_other_parts() -> bool:
    """Whether the process is also a scheduler, or the user's own program."""
    clients = list(sys.modules["distributed.client"].Client._instances)
    has_client = any(not str(client.id).startswith("Client-worker") for client in clients)
    return has_client or bool(sys.modules["distributed.scheduler"].Scheduler._instances)
