"""Ships the probe to a cluster, and fetches its records."""

import os
import secrets
import time
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.dask_cluster.connection import Connection
from diagnose.collectors.dask_cluster.shipping import install_request
from diagnose.collectors.dask_cluster.silence import Silences
from diagnose.collectors.dask_cluster.source import Delivery, Wanted
from diagnose.collectors.probe.machine import host_name
from diagnose.recording.model import Run


class ProbedSource:
    def __init__(self, assembler: Assembler, clients: set[str], spool: Path | None, driver_pid: int | None) -> None:
        # A job that `run` started may be short, or close its cluster at any moment.
        self.every_s = 1.0 if spool is None else 0.4
        self.clock_offset = 0.0
        self.is_complete = False
        self._assembler, self._clients = assembler, clients
        self._op = f"diagnose_{secrets.token_hex(6)}"
        self._orders = {"op": self._op, "spool": spool and os.fspath(spool), "driver": [host_name(), driver_pid]}
        self._received = 0
        self._next_chunk: defaultdict[str, int] = defaultdict(lambda: 1)
        self._early: dict[tuple[str, int], bytes] = {}
        self._own_names: set[str] | None = None
        self._silences = Silences()

    async def begin(self, connection: Connection) -> None:
        orders = {**self._orders, "scheduler": connection.identity["id"], "every_s": self.every_s}
        await connection.ask("run_function", **install_request(orders))
        # Asking with a number that never came leaves the records there for the first real fetch.
        await connection.ask(self._op, received=-1)  # The first request loads the probe, so it cannot set the clock.
        _, self.clock_offset = await connection.offset_by(self._op, received=-1)
        self._assembler.amendments.append(self._amend)

    async def fetch(self, connection: Connection, wanted: Wanted) -> Delivery:
        clients = list(self._clients)
        reply = await connection.ask(self._op, received=self._received, clients=clients, wanted=wanted)
        if reply is None:
            raise ConnectionError("the lease ran out")
        self._received, self.is_complete = reply["number"], not reply["unheard"]
        now = time.time()
        return lambda: self._add(reply, now - self._assembler.started_at, bool(clients))

    def _add(self, reply: dict[str, Any], now: float, knows_owners: bool) -> None:
        for stream, offset, number, data in reply["news"]:
            if number >= self._next_chunk[stream]:
                self._early[stream, number] = data
            while (chunk := self._early.pop((stream, self._next_chunk[stream]), None)) is not None:
                self._next_chunk[stream] += 1
                lines = zlib.decompress(chunk).splitlines()
                self._assembler.feed(stream, lines, offset + self.clock_offset, remote=True)
        self._silences.note(now, reply["unheard"])
        if knows_owners:
            self._own_names = set(reply["own"])

    def _amend(self, run: Run) -> None:
        self._silences.amend(run)
        if self._own_names is not None:
            remote = {index for index, worker in enumerate(run.workers) if worker.engine == "distributed"}
            for index in {task.group for task in run.tasks if task.worker in remote}:
                group = run.groups[index]
                group.foreign = group.name not in self._own_names
                group.place = None if group.foreign else group.place
