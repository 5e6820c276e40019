"""Watches a cluster by asking only for what Dask measures anyway. Even its task stream is left switched off."""

import os
import time
from collections import Counter
from collections.abc import Collection
from typing import Any

import psutil

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.dask_cluster.connection import Connection
from diagnose.collectors.dask_cluster.heartbeats import Heartbeat, HeartbeatTotals
from diagnose.collectors.dask_cluster.history import PastEvent, logged_events
from diagnose.collectors.dask_cluster.silence import Silences
from diagnose.collectors.dask_cluster.source import Delivery, Wanted
from diagnose.collectors.system.local_host import LocalHost
from diagnose.recording.model import Gap, Host, Run, Scalar, TaskGroup

_INSIDE = Gap(
    "read-only",
    "lines of code, task counts, payloads, and whether a task that used no core waited for the GIL, a lock or the "
    "disk. On other machines, each worker thread is taken to have a core. "
    "Without --read-only a probe measures these.",
)


def _heartbeat_s(workers: int) -> float:
    """The least time that a scheduler lets pass between a worker's heartbeats."""
    return 0.5 if workers <= 10 else 1.0 if workers < 50 else 2.0 if workers < 200 else min(workers / 200 + 1, 5.0)


class ReadOnlySource:
    is_complete = True

    def __init__(self, assembler: Assembler, local_workers: Collection[str], follows_events: bool) -> None:
        self.every_s = 0.2
        self.clock_offset = 0.0
        self._assembler, self._local_workers, self._follows_events = assembler, local_workers, follows_events
        self._totals: dict[str, HeartbeatTotals] = {}
        self._task_s: Counter[str] = Counter()
        self._silences = Silences()
        self._known_events: set[tuple[float | None, str]] = set()
        self._addresses: set[str] = set()
        self._lag = float("inf")
        self._here = LocalHost().describe()
        self._own_addresses = {each.address for interface in psutil.net_if_addrs().values() for each in interface}

    async def begin(self, connection: Connection) -> None:
        self._known_events = {event[:2] for event in await logged_events(connection)}
        self._read_clock(connection.identity["workers"])
        self._assembler.amendments.append(self._amend)

    async def fetch(self, connection: Connection, wanted: Wanted) -> Delivery:
        workers = (await connection.describe())["workers"]
        now = time.time()
        self._read_clock(workers)
        self.every_s = 0.4 * _heartbeat_s(len(workers))
        events: list[PastEvent] = []
        if self._follows_events and self._addresses - workers.keys():
            events = [event for event in await logged_events(connection) if event[:2] not in self._known_events]
            self._known_events |= {event[:2] for event in events}
        self._addresses = set(workers)
        return lambda: self._add(workers, max(now - self._assembler.started_at, 0.0), events)

    def _read_clock(self, workers: dict[str, Any]) -> None:
        """The scheduler tells no time, but the freshest heartbeat ever seen is about as old as the network's delay."""
        latest = max((worker.get("last_seen", 0.0) for worker in workers.values()), default=0.0)
        if latest:
            self._lag = min(self._lag, time.time() - latest)
            self.clock_offset = 0.0 if 0 <= self._lag <= _heartbeat_s(len(workers)) else self._lag

    def _add(self, workers: dict[str, Any], now: float, events: list[PastEvent]) -> None:
        usual_s, silent = _heartbeat_s(len(workers)), []
        for address, worker in workers.items():
            totals = self._totals.get(address)
            if address in self._local_workers:
                continue
            if totals is None:
                self._totals[address] = totals = HeartbeatTotals(address, worker, now)
                totals.host = self._here.name if self._is_here(worker) else totals.host
            elif worker.get("last_seen") != totals.last_seen:
                beat = Heartbeat(worker)
                totals.add_beat(beat, now)
                totals.last_seen = worker["last_seen"]
                self._task_s.update(beat.task_s)
            elif now - totals.end > 2 * usual_s + 2:
                silent.append((address, totals.name, totals.host, totals.threads, now - totals.end, None))
        self._silences.note(now, silent)
        self._note_pile_up([self._totals[address] for address in workers if address in self._totals], now)
        for _, kind, facts in events:
            self._assembler.note_event(kind, now, facts)

    def _is_here(self, worker: dict[str, Any]) -> bool:
        """Behind a tunnel, a worker's 127.0.0.1 is another machine, so its folder must be here too."""
        return worker.get("host") in self._own_addresses and os.path.isdir(worker.get("local_directory") or "")  # noqa: PTH112

    def _note_pile_up(self, all_totals: list[HeartbeatTotals], now: float) -> None:
        fullest = max(all_totals, key=lambda totals: totals.beat.ready, default=None)
        if fullest and fullest.beat.ready and any(totals.beat.executing < totals.threads for totals in all_totals):
            names = fullest.beat.task_s
            facts: dict[str, Scalar] = {
                "address": fullest.address,
                "assigned_tasks": fullest.beat.ready + fullest.beat.executing,
                "task": max(names, key=names.__getitem__, default=None),
                "reason_unseen": True,
            }
            self._assembler.note_event("pile-up", now, facts)

    def _amend(self, run: Run) -> None:
        threads: Counter[str] = Counter()
        indexes: dict[Scalar, int] = {}
        for address, totals in self._totals.items():
            process, worker = totals.build(len(run.processes), run.job.wall_s, run.bucket_s)
            indexes[address] = len(run.workers)
            run.processes.append(process)
            run.workers.append(worker)
            threads[totals.host] += totals.threads * (address in self._addresses or totals.host not in threads)
        for event in run.events:
            event.worker = indexes.get(event.facts.get("address"), event.worker)
        run.hosts += [Host(name, count) for name, count in threads.items() if name != self._here.name]
        named = {group.name for group in run.groups}
        places = {name: entry.place for entry in run.submissions for name in entry.names}
        uncounted = [(name, seconds) for name, seconds in self._task_s.items() if name not in named]
        run.groups += [TaskGroup(name, 0, seconds, place=places.get(name)) for name, seconds in uncounted]
        run.engines = sorted({*run.engines, "distributed"})
        run.gaps.append(_INSIDE)
        self._silences.amend(run)
