"""On a shared cluster: the names of the tasks that the watched job's clients submit."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any

from ..engines.dask.keys import group_of

MAX_WALK = 20_000
MAX_NAMES = 2_000


class Owners:
    def __init__(self, scheduler: Any, name: str) -> None:
        self._scheduler, self._name = scheduler, name
        self._clients: set[str] = set()
        self._prefixes: set[str] = set()
        self._names: set[str] = set()

    def follow(self, clients: Iterable[str]) -> None:
        for client in set(clients) - self._clients:
            if not self._clients:
                base = sys.modules["distributed.diagnostics.plugin"].SchedulerPlugin
                plugin = type("DiagnoseOwners", (base,), {"update_graph": staticmethod(self._on_graph)})
                self._scheduler.add_plugin(plugin(), name=self._name)
            self._clients.add(client)
            if client in self._scheduler.clients:
                self._walk(list(islice(self._scheduler.clients[client].wants_what, MAX_WALK)))

    def take(self) -> list[str]:
        return list(self._names)

    def close(self) -> None:
        self._scheduler.plugins.pop(self._name, None)

    def _on_graph(self, scheduler: Any, *, client: str = "", tasks: Iterable[Any] = (), **_: Any) -> None:
        # Whose task started a worker's client cannot be told, and calling the job's own work foreign is worse.
        if client in self._clients or client.startswith("Client-worker"):
            for key in tasks:
                if key in scheduler.tasks:
                    self._note(scheduler.tasks[key])

    def _walk(self, tasks: list[Any]) -> None:
        """What a client asked for before we came."""
        seen = set(tasks)
        while tasks and len(seen) < 2 * MAX_WALK:
            task = tasks.pop()
            self._note(task)
            tasks += task.dependencies - seen
            seen |= task.dependencies

    def _note(self, task: Any) -> None:
        prefix = task.prefix.name
        if prefix not in self._prefixes and len(self._names) < MAX_NAMES:
            self._names.add(group_of(task.key))
            if len(self._prefixes) < MAX_WALK:
                self._prefixes.add(prefix)
