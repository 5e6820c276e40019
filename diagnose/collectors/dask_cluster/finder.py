"""Under `run`: reads the probes' notices, and attaches to each cluster that has parts with no probe."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.probe.output.spool_names import NOTICES, attached_mark
from diagnose.collectors.system.files import new_lines

if TYPE_CHECKING:
    from diagnose.collectors.dask_cluster.collector import ClusterCollector


class _Notice(msgspec.Struct):
    kind: Literal["worker", "joined", "client", "batch", "closing"]
    """A probed worker is about to join; a probed scheduler has a new worker; a client is about to submit to another's
    scheduler, or to its own one whose workers a batch system starts; the job is about to close a scheduler."""
    scheduler: str = ""
    address: str = ""
    tls: dict[str, object] = {}
    name: str = ""
    """The worker's address, or the client's id."""
    acknowledge: str = ""


class ClusterFinder:
    def __init__(self, spool: Path, assembler: Assembler, read_only: bool = False) -> None:
        self._spool, self._assembler, self._read_only = spool, assembler, read_only
        self._file = spool / NOTICES
        self._offset = 0
        self._local_workers: set[str] = set()
        self._local_schedulers: set[str] = set()
        self._clusters: dict[str, ClusterCollector] = {}
        with contextlib.suppress(OSError):
            self._file.touch(0o600)

    def poll(self) -> None:
        lines, self._offset = new_lines(self._file, self._offset)
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):
                self._act(msgspec.json.decode(line, type=_Notice))
        for cluster in self._clusters.values():
            cluster.poll()

    def close(self) -> None:
        for cluster in self._clusters.values():
            cluster.close()

    def _act(self, notice: _Notice) -> None:
        if notice.kind == "worker":
            self._local_workers.add(notice.name)
        elif notice.kind == "joined":
            self._local_schedulers.add(notice.scheduler)
            if notice.name not in self._local_workers:
                self._attach(notice, is_own=True)
        elif notice.kind == "batch":
            self._attach(notice, is_own=True)
        elif notice.kind == "client" and notice.scheduler not in {*self._local_schedulers, *self._assembler.schedulers}:
            self._attach(notice, is_own=False).clients.add(notice.name)
        cluster = self._clusters.get(notice.scheduler)
        if notice.kind == "closing" and cluster:
            cluster.may_end = True
        if notice.acknowledge and cluster:
            cluster.after_next_fetch(lambda: self._mark(notice.acknowledge), flush=notice.kind == "closing")
        elif notice.acknowledge:
            self._mark(notice.acknowledge)

    def _attach(self, notice: _Notice, is_own: bool) -> "ClusterCollector":
        if notice.scheduler not in self._clusters:
            from diagnose.collectors.dask_cluster.collector import ClusterCollector
            from diagnose.collectors.dask_cluster.target import Target

            self._clusters[notice.scheduler] = ClusterCollector(
                Target(notice.address, notice.tls),
                self._assembler,
                read_only=self._read_only,
                spool=self._spool,
                local_workers=self._local_workers,
                is_own=is_own,
            )
            self._clusters[notice.scheduler].start(wait=False)
            self._mark(attached_mark(notice.scheduler))
        return self._clusters[notice.scheduler]

    def _mark(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self._spool / Path(name).name).touch()
