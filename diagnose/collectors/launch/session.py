"""One launched job, and all that watches it."""

from typing import Protocol

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.dask_cluster.finder import ClusterFinder
from diagnose.collectors.launch import cleanup
from diagnose.collectors.launch.launch import Launch
from diagnose.collectors.launch.spool_reader import SpoolReader
from diagnose.collectors.launch.suspension import Suspension
from diagnose.collectors.launch.unprobed import UnprobedWatcher
from diagnose.collectors.outside.sampler import OutsideSampler
from diagnose.collectors.pyspy.native import NativeSampler
from diagnose.collectors.pyspy.stuck import StuckWatcher
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.collectors.system.process_sampler import Observer, ProcessSampler
from diagnose.collectors.system.sharing import SharingSampler
from diagnose.recording.model import Gap, Job, Run
from diagnose.recording.secrets import mask_command

_SAMPLING = "sampling processes"
_READING = "reading the probe's records"
_LOOKING = "looking into a stuck process"


class Collector(Protocol):
    """A further source, such as a remote cluster. It feeds `Session.assembler`, and must not block for long."""

    def poll(self) -> None: ...

    def close(self) -> None: ...


class Session:
    """Call `watch`, `finish`, `wait`, and always `close`."""

    def __init__(self, launch: Launch, read_only: bool = False, native: bool = False) -> None:
        self.job, self.spool = launch.job, launch.spool
        self._command = mask_command(launch.command)
        self._directory, self._host = launch.directory, launch.host
        self._collectors: list[tuple[str, Collector]] = []
        self.assembler = Assembler(self.job.started_at)
        self.poller = Poller(self.assembler.note_gap)
        observer: Observer = self.assembler
        if self.spool:
            observer = UnprobedWatcher(self.assembler, launch.command, self.job.pid, self.spool.boot)
        self.sampler = ProcessSampler(self.job.pid, observer, self.job.started_at, launch.older_pids)
        self.job.known_processes = self.sampler.processes
        self.poller.polls.append(Poll(_SAMPLING, self.sampler.poll, every_s=0.1, budget=0.0015, longest_s=0.4))
        self.poller.polls.append(Poll("timing the machine", self._host.calibration.read, every_s=0.1, longest_s=1))
        self.poller.polls.append(SharingSampler(self.sampler.processes, self.assembler.observe_sharing).poll)
        self.suspension = Suspension(self.job)
        self.poller.polls.append(Poll("noting pauses", self.suspension.tick, every_s=1))
        self._reader = SpoolReader(self.spool.folder, self.assembler) if self.spool else None
        self._outside = None
        if self.spool and self._reader:
            self.poller.polls.append(Poll(_READING, self._reader.poll, every_s=1, due_s=1))
            self._outside = OutsideSampler(self.assembler, self.spool.folder, self._reader.poll)
            self._outside.join(self.poller)
        self._stuck = StuckWatcher(self.assembler)
        self.poller.polls.append(Poll(_LOOKING, self._stuck.poll, every_s=1, due_s=1))
        if self.spool:
            finder = ClusterFinder(self.spool.folder, self.assembler, read_only)
            self.add_collector("watching a remote cluster", finder, every_s=0.2)
        if native:
            self.add_collector("sampling compiled code", NativeSampler(self.job.pid, self.assembler), every_s=0.3)
        if launch.gap:
            self.assembler.note_gap(launch.gap)

    def add_collector(self, name: str, collector: Collector, every_s: float = 1.0) -> None:
        """`name` completes "diagnose failed at ..."."""
        self._collectors.append((name, collector))
        self.poller.polls.append(Poll(name, collector.poll, every_s))

    def watch(self, duration_s: float | None = None) -> None:
        """Returns when the job has ended, or has run for `duration_s`."""
        with self.suspension.following():
            self.poller.run(self.job.ended, None if duration_s is None else duration_s - self.job.wall_s)

    def snapshot(self) -> Run:
        """The run so far."""
        return self._build(self._describe(self.job.wall_s))

    def finish(self) -> Run:
        """Stop watching. A job that still runs goes on without its probes."""
        has_ended = self.job.ended.is_set() or self.job.timed_out
        job = self._describe(self.job.wall_s)
        self.poller.attempt(_SAMPLING, self.sampler.poll)
        if has_ended:
            self.wait()
            job.exit_code, job.ended_by = self.job.exit_code, self.job.ended_by
        if self.suspension.paused_s:
            self.assembler.note_gap(_suspended(self.suspension.paused_s))
        for name, collector in self._collectors:
            self.poller.attempt(name, collector.close)
        if self.spool and self._reader:
            self.poller.attempt(_READING, self._reader.finish if has_ended else self._reader.poll)
            self.poller.attempt(_LOOKING, lambda: self._stuck.finish(job.wall_s))
            if not self.spool.is_intact():
                self.assembler.note_gap(_SPOOL_DELETED)
            self.poller.attempt("removing old temporary files", self.spool.remove_abandoned)
        self._remove_spool()
        return self._build(job)

    def wait(self) -> int:
        """The status to exit with. A job that failed leaves no process behind; one that succeeded may."""
        status = self.job.status
        if status != 0:
            self.poller.attempt("ending leftover processes", self._end_leftovers)
        return status

    def close(self) -> None:
        self._remove_spool()
        if self._outside:
            self._outside.close()
        self.job.close()

    def _end_leftovers(self) -> None:
        unseen = cleanup.orphans_carrying(str(self.spool.boot), self.job.started_at) if self.spool else []
        found = cleanup.with_descendants([*self.sampler.processes(), *unseen])
        cleanup.end([process for process in found if cleanup.shares_our_session(process)])

    def _describe(self, wall_s: float) -> Job:
        return Job(self._command, wall_s, self.job.started_at, directory=self._directory)

    def _build(self, job: Job) -> Run:
        return self.assembler.build(job, self._host.describe(), self.job.pid)

    def _remove_spool(self) -> None:
        if self.spool:
            self.spool.remove()


_SPOOL_DELETED = Gap(
    "spool-deleted",
    "the inside of the job after diagnose's temporary folder was deleted. Set TMPDIR to a folder that nothing cleans.",
)


def _suspended(seconds: float) -> Gap:
    return Gap(
        "suspended",
        f"about {seconds:.0f} s in which the job was suspended; its times include that pause. "
        "For true figures, run it without one.",
    )
