"""`attach` to a cluster, from the first request to the finished run."""

import threading
import time

from msgspec.structs import replace

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.dask_cluster.collector import ClusterCollector
from diagnose.collectors.dask_cluster.target import Target
from diagnose.collectors.system.local_host import LocalHost
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.recording.model import Gap, Job, Run

_NO_FILE, _SENT_CODE = "<dynamic-code>", "<your script>"
_CLIENT = Gap(
    "client-unseen",
    "the script that submits the tasks: its lines, and what it does meanwhile. Whether workers lack work, or wait for "
    "each other, is seen. For the script's side, start it with `diagnose run`, or use `diagnose attach --pid PID`.",
)


class ClusterWatch:
    def __init__(self, target: Target, read_only: bool) -> None:
        self.label = target.address
        self.over = threading.Event()
        self._host = LocalHost().describe()
        self._assembler = Assembler(time.time())
        self._collector = ClusterCollector(target, self._assembler, read_only=read_only)
        self.poller = Poller(self._assembler.note_gap)

    def begin(self) -> None:
        try:
            self._collector.start()
        except KeyboardInterrupt:
            self._collector.close()
            raise
        # Nothing has been added yet. Workers that still await their probe would look like missing ones.
        self._assembler.started_at = self._collector.ready_at
        self.poller.polls.append(Poll("reading the cluster's records", self._poll, every_s=0.5))

    def snapshot(self) -> Run:
        """Up to the moment for which most workers have reported."""
        ends = sorted(
            totals.end for stream in self._assembler.streams.values() for totals in stream.dask_workers.values()
        )
        now = time.time() - self._assembler.started_at
        return self._build(max(ends[len(ends) // 4] if ends else now - 1, now - 10, 0.01))

    def finish(self) -> Run:
        ended_at = self._collector.heard_at if self._collector.ended.is_set() else time.time()
        self.poller.attempt("leaving the cluster", self._collector.close)
        return self._build(max(ended_at - self._assembler.started_at, 0.01))

    def _poll(self) -> None:
        self._collector.poll()
        if self._collector.ended.is_set():
            self.over.set()

    def _build(self, wall_s: float) -> Run:
        job = Job([self.label], wall_s, self._assembler.started_at, "attach")
        job.mode = "attach-read-only" if self._collector.is_read_only else "attach"
        run = self._assembler.build(job, self._host, None)
        run.frames = [replace(place, file=_SENT_CODE) if place.file == _NO_FILE else place for place in run.frames]
        if not any(process.role == "driver" for process in run.processes):
            run.gaps.insert(0, _CLIENT)
        return run
