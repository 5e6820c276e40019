"""The process beside a block. It reads the request, says when it is ready, and is told when the block has ended."""

from __future__ import annotations

import contextlib
import os
import pickle
import shutil
import sys
import threading
import time
from pathlib import Path

import psutil

from diagnose.collectors.assembly import unprobed
from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.launch.block.cells import BlockAssembler
from diagnose.collectors.launch.block.clusters import BlockClusters
from diagnose.collectors.launch.block.request import RESULT, Request
from diagnose.collectors.launch.spool_reader import SpoolReader
from diagnose.collectors.outside.sampler import OutsideSampler
from diagnose.collectors.system.local_host import LocalHost
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.collectors.system.process_sampler import ProcessSampler
from diagnose.collectors.system.sharing import SharingSampler
from diagnose.recording.model import Gap, Job, Recording, Run
from diagnose.recording.release import VERSION
from diagnose.recording.storage import file

_LONGEST_WINDOW_S = 2.5
_OLDER_WORKERS = Gap(
    unprobed.KIND,
    "worker processes that were started before this block. Make the pool inside the block. joblib keeps its workers "
    "for reuse: end them first with `joblib.externals.loky.get_reusable_executor().shutdown()`.",
)


def main() -> None:
    request: Request = pickle.load(sys.stdin.buffer)
    helper = _Helper(request)
    os.write(sys.stdout.fileno(), b"ready\n")
    helper.watch()
    run = helper.finish()
    if run:
        file.save(Recording([run], VERSION), request.spool / RESULT)
    else:
        shutil.rmtree(request.spool, ignore_errors=True)


class _Helper:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._over = threading.Event()
        self._ended_at: float | None = None
        self._host = LocalHost()
        self._assembler = BlockAssembler(time.time(), request.cells)
        self._clusters = BlockClusters(request.spool, self._assembler)
        if request.cluster:
            self._clusters.join(request.cluster, request.pid)
        self._older_cpu = _cpu_of_descendants(request.pid)
        self._poller = Poller(self._assembler.note_gap)
        self._reader = SpoolReader(request.spool, self._assembler)
        self._sampler = ProcessSampler(request.pid, self._assembler, 0.0, psutil.pids())
        self._assembler.started_at = time.time()  # Nothing has been added yet, and the block begins only now.

    def watch(self) -> None:
        self._poller.polls += [
            Poll("reading the probe's records", self._reader.poll, every_s=1, due_s=0.1),
            Poll("sampling processes", self._sampler.poll, every_s=0.1, budget=0.003, due_s=0.1),
            SharingSampler(self._sampler.processes, self._assembler.observe_sharing).poll,
            Poll("watching a cluster", self._clusters.poll, every_s=0.2, due_s=0.1),
            Poll("looking after the block's process", self._end_if_orphaned, every_s=1),
        ]
        OutsideSampler(self._assembler, self._request.spool, self._reader.poll).join(self._poller)
        threading.Thread(target=self._await_end, daemon=True).start()
        self._poller.run(self._over)

    def finish(self) -> Run | None:
        """None if the block's process has died."""
        self._poller.attempt("leaving the cluster", self._clusters.close)
        if self._ended_at is None:
            return None
        started_at = self._assembler.started_at
        wall_s = max(self._ended_at - started_at, 0.0)
        self._poller.attempt("sampling processes", self._sampler.poll)
        self._poller.attempt("reading the probe's records", lambda: self._read_up_to(wall_s))
        job = Job([self._request.name], wall_s, started_at, mode="block", directory=str(Path.cwd()))
        run = self._assembler.build(job, self._host.describe(), self._request.pid)
        if self._older_workers_ran(run):
            run.gaps.append(_OLDER_WORKERS)
        return run

    def _read_up_to(self, wall_s: float) -> None:
        """Workers that outlive the block tell of its last moments only with their next record."""
        deadline = time.monotonic() + _LONGEST_WINDOW_S
        self._reader.poll()
        while time.monotonic() < deadline and any(_is_behind(s, wall_s) for s in self._assembler.streams.values()):
            time.sleep(0.02)
            self._reader.poll()
        self._reader.finish()

    def _await_end(self) -> None:
        # Not through sys.stdin: Python cannot exit while a thread waits with its lock.
        with contextlib.suppress(EOFError):
            self._ended_at = pickle.loads(os.read(0, 4096))
        self._over.set()

    def _end_if_orphaned(self) -> None:
        """Forked children keep our input open, so its end does not tell."""
        if os.getppid() != self._request.pid:
            self._over.set()

    def _older_workers_ran(self, run: Run) -> bool:
        probed = {process.pid for process in run.processes if process.probed} | {os.getpid()}
        now = _cpu_of_descendants(self._request.pid)
        return any(
            now.get(pid, 0) - cpu > unprobed.LEAST_CPU_S for pid, cpu in self._older_cpu.items() if pid not in probed
        )


def _is_behind(stream: Stream, wall_s: float) -> bool:
    process = stream.process
    is_living_worker = process.role == "worker" and process.host is None and process.ended is None
    return is_living_worker and all(totals.end < wall_s for totals in stream.threads.values())


def _cpu_of_descendants(pid: int) -> dict[int, float]:
    seconds = {}
    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds[child.pid] = sum(child.cpu_times()[:2])
    return seconds
