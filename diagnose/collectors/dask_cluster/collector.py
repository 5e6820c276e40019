"""Follows one cluster on a thread of its own, so that a slow network holds up nothing else."""

import asyncio
import contextlib
import queue
import threading
import time
import traceback
from collections.abc import Callable, Collection
from pathlib import Path

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.dask_cluster.connection import Connection, RefusedError
from diagnose.collectors.dask_cluster.history import PastEvent, read_history
from diagnose.collectors.dask_cluster.probed import ProbedSource
from diagnose.collectors.dask_cluster.read_only import ReadOnlySource
from diagnose.collectors.dask_cluster.source import Source, Wanted
from diagnose.collectors.dask_cluster.target import Target
from diagnose.collectors.system.switches import is_debugging
from diagnose.errors import DiagnoseError, NotDeliveredError
from diagnose.recording.model import Gap

_START_S = 30.0
_FIRST_REPORTS_S = 1.5
_LAST_FETCH_S = 4.5


class ClusterCollector:
    """`start`, then `poll` now and then, then `close`."""

    def __init__(
        self,
        target: Target,
        assembler: Assembler,
        *,
        read_only: bool = False,
        spool: Path | None = None,
        driver_pid: int | None = None,
        local_workers: Collection[str] = (),
        is_own: bool = False,
    ) -> None:
        """Processes whose probes write to `spool`, and the one with `driver_pid`, are watched already.

        `is_own`: the job started the scheduler, which has a probe and no history.
        """
        self.ready = threading.Event()
        """Set once the workers are watched, or there is no use in waiting for that."""
        self.ended = threading.Event()
        self.error: DiagnoseError | None = None
        """Why it could not begin."""
        self.clients: set[str] = set()
        """The ids of the job's own clients, where the cluster may have others."""
        self.may_end = self._is_own = is_own
        """The job will close the scheduler, so its end is no loss."""
        self.is_read_only = read_only
        self.heard_at = self.ready_at = time.time()
        self._target, self._assembler, self._local_workers = target, assembler, local_workers
        self._probed = None if read_only else ProbedSource(assembler, self.clients, spool, driver_pid)
        self._deliveries: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._fetched: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._wake, self._closing, self._wants_all = threading.Event(), False, False
        self._thread = threading.Thread(target=self._work, name="diagnose cluster", daemon=True)

    def start(self, wait: bool = True) -> None:
        """With `wait`, returns once the cluster is watched, and raises a `DiagnoseError` if it cannot be."""
        self._thread.start()
        if wait and not self.ready.wait(_START_S):
            self.error = NotDeliveredError(f"The scheduler at {self._target.address} is too busy to answer. Try again.")
        if wait and self.error:
            raise self.error

    def after_next_fetch(self, action: Callable[[], object], flush: bool = False) -> None:
        self._wants_all |= flush
        self._fetched.put(action)
        self._wake.set()
        if self.ended.is_set():
            _call_all(self._fetched)

    def poll(self) -> None:
        _call_all(self._deliveries)

    def close(self) -> None:
        """Fetch what is left, and take everything off the cluster."""
        self._closing = True
        self._wake.set()
        if self._thread.is_alive() and not self.ended.wait(_LAST_FETCH_S):
            text = (
                "the last moments: the scheduler did not answer in time. Anything of diagnose's there removes itself."
            )
            self._assembler.note_gap(Gap("scheduler-silent", text))
        self.poll()

    def _work(self) -> None:
        try:
            asyncio.run(self._follow())
        except Exception as error:
            if is_debugging() and not isinstance(error, (DiagnoseError, OSError)):
                traceback.print_exc()
            self._give_up(error)
        finally:
            self.ended.set()
            self.ready.set()
            _call_all(self._fetched)

    def _give_up(self, error: Exception) -> None:
        address = self._target.address
        if not self.ready.is_set():
            unknown = NotDeliveredError(f"Watching {address} failed ({error!r}). Try --read-only.")
            self.error = error if isinstance(error, DiagnoseError) else unknown
            self._note(Gap("cluster-unreached", f"the workers of the cluster. {self.error}"))
        elif not self.may_end:
            after = f"{self.heard_at - self._assembler.started_at:.0f} s"
            reason = "the scheduler ended, or the network failed" if isinstance(error, OSError) else repr(error)
            self._note(Gap("scheduler-lost", f"the cluster after {after}, when {address} was lost: {reason}."))

    def _note(self, gap: Gap) -> None:
        self._deliveries.put(lambda: self._assembler.note_gap(gap))

    async def _follow(self) -> None:
        with contextlib.closing(Connection(self._target)) as connection:
            await connection.open()
            history = [] if self._is_own else await read_history(connection)
            source = await self._begin(connection)
            self._deliveries.put(lambda: self._add_history(history, source.clock_offset))
            patience = time.monotonic() + _FIRST_REPORTS_S + len(connection.identity["workers"]) / 100
            await self._fetch(source, connection, "news")
            while not source.is_complete and time.monotonic() < patience and not self._closing:
                await asyncio.sleep(0.03)
                await self._fetch(source, connection, "news")
            self.ready_at = time.time()
            self.ready.set()
            while not self._closing:
                self._wake.wait(source.every_s)
                self._wake.clear()
                waiting = [self._fetched.get() for _ in range(self._fetched.qsize())]
                wants_all, self._wants_all = self._wants_all, False
                if not self._closing:
                    await self._fetch(source, connection, "all" if wants_all else "news")
                for action in waiting:
                    action()
            await self._fetch(source, connection, "last")

    async def _begin(self, connection: Connection) -> Source:
        if self._probed is not None:
            try:
                await self._probed.begin(connection)
                return self._probed
            except RefusedError as error:
                self._note(Gap("probe-refused", f"the inside of the workers: the cluster refused the probe ({error})."))
        self.is_read_only = True
        source = ReadOnlySource(self._assembler, self._local_workers, follows_events=not self._is_own)
        await source.begin(connection)
        return source

    async def _fetch(self, source: Source, connection: Connection, wanted: Wanted) -> None:
        try:
            delivery = await source.fetch(connection, wanted)
        except OSError:
            if self.may_end:
                raise
            delivery = await source.fetch(connection, wanted)  # Over a new connection.
        self.heard_at = time.time()
        self._deliveries.put(delivery)

    def _add_history(self, history: list[PastEvent], clock_offset: float) -> None:
        for when, kind, facts in history:
            since = 0.0 if when is None else when + clock_offset - self._assembler.started_at
            self._assembler.note_event(kind, min(since, 0.0), facts, history=True)


def _call_all(actions: "queue.SimpleQueue[Callable[[], object]]") -> None:
    with contextlib.suppress(queue.Empty):
        while True:
            actions.get_nowait()()
