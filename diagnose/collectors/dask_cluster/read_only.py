"""Watches a cluster by asking only for what Dask measures anyway. Even its task stream is left switched off."""

import os
import time
from collections import Counter
from collections.abc import Collection
from typing import Any

import psutil

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.assembly.totals.dask_worker import display_name
from diagnose.collectors.dask_cluster.connection import Connection
from diagnose.collectors.dask_cluster.heartbeats import HeartbeatTotals
from diagnose.collectors.dask_cluster.history import PastEvent, logged_events
from diagnose.collectors.dask_cluster.silence import Silences
from diagnose.collectors.dask_cluster.source import Delivery, Wanted
from diagnose.collectors.system.local_host import LocalHost
from diagnose.recording.model import Gap, Host, Run, Scalar, TaskGroup

_REASON_DELAY_S = 5.0
"""Dask logs a retirement or a restart only after the worker has gone."""
_INSIDE = Gap(
    "read-only",
    "lines of code, task counts, payloads, and whether a task that used no core waited for the GIL, a lock or the "
    "disk. On other machines, each worker thread is taken to have a core. "
    "Without --read-only a probe measures these.",
)


def _heartbeat_s(workers: int) -> float:
    """The least time that a scheduler lets pass between a worker's heartbeats."""
    for most, seconds in ((10, 0.5), (49, 1.0), (199, 2.0)):
        if workers <= most:
            return seconds
    return min(workers / 200 + 1, 5.0)


class ReadOnlySource:
    is_complete = True

    def __init__(self, assembler: Assembler, local_workers: Collection[str], follows_events: bool) -> None:
        self.every_s = 0.2
        self.clock_offset = 0.0
        self._assembler, self._local_workers, self._follows_events = assembler, local_workers, follows_events
        self._totals: dict[str, HeartbeatTotals] = {}
        self._task_s: NamedBuckets[str] = NamedBuckets()
        self._silences = Silences()
        self._known_events: set[object] = set()
        self._read_events_until = 0.0
        self._addresses: set[str] = set()
        self._lag = float("inf")
        self._here = LocalHost().describe()
        self._own_addresses = {each.address for interface in psutil.net_if_addrs().values() for each in interface}

    async def begin(self, connection: Connection) -> None:
        await self._new_events(connection)
        self._read_clock(connection.identity["workers"])
        self._assembler.amendments.append(self._amend)

    async def fetch(self, connection: Connection, wanted: Wanted) -> Delivery:
        workers = (await connection.describe())["workers"]
        now = time.time()
        self._read_clock(workers)
        self.every_s = 0.4 * _heartbeat_s(len(workers))
        events: list[PastEvent] = []
        if self._addresses - workers.keys():
            self._read_events_until = now + _REASON_DELAY_S
        if self._follows_events and now < self._read_events_until:
            events = await self._new_events(connection)
        self._addresses = set(workers)
        return lambda: self._add(workers, max(now - self._assembler.started_at, 0.0), events)

    async def _new_events(self, connection: Connection) -> list[PastEvent]:
        logged = {(each.time, each.kind, each.facts["address"]): each for each in await logged_events(connection)}
        new = [event for key, event in logged.items() if key not in self._known_events]
        self._known_events.update(logged)
        return new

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
                beat = totals.read_beat(worker)
                self._task_s.add(totals.end, now, beat.task_s)
                totals.add_beat(beat, now)
            elif now - totals.end > 2 * usual_s + 2:
                silent.append((address, display_name(totals.name), totals.host, totals.threads, now - totals.end, None))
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
        for name, series in self._task_s.series(run.bucket_s).items():
            if name not in named:
                total_s = self._task_s.total(name)
                run.groups.append(TaskGroup(name, 0, total_s, place=places.get(name), over_time={"total_s": series}))
        run.engines = sorted({*run.engines, "distributed"})
        run.gaps.append(_INSIDE)
        self._silences.amend(run)
