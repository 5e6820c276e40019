"""`attach --pid`, from the first look to the finished run."""

import contextlib
import os
import re
import threading
import time
from pathlib import PurePath

import msgspec
import psutil

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.probe import wire
from diagnose.collectors.pyspy import inference, py_spy
from diagnose.collectors.pyspy.sampled_process import CpuReading, SampledProcess
from diagnose.collectors.system.local_host import LocalHost
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.collectors.system.process_readers import PYTHON_NAME
from diagnose.collectors.system.process_sampler import ProcessSampler
from diagnose.collectors.system.readings import ProcessReading
from diagnose.collectors.system.thread_clocks import thread_clocks
from diagnose.errors import NotDeliveredError
from diagnose.recording.model import Gap, Host, Job, Run
from diagnose.recording.secrets import mask_command

_HELPERS = re.compile(r"(resource_tracker|forkserver) import main")
_FROM_OUTSIDE = Gap(
    "outside",
    "task counts, which objects are sent, and the numbers in loops, which need the probe: start the job with "
    "`diagnose run`, or for Dask use `diagnose attach ADDRESS`.",
)


class ProcessWatch:
    def __init__(self, pid: int) -> None:
        self._root = _python_process(pid)
        self.label = f"process {pid}"
        self.over = threading.Event()
        self._again = f"attach --pid {pid}"
        self._command, self._directory = [self.label], ""
        with contextlib.suppress(psutil.Error):
            self._command = mask_command(self._root.cmdline()) or self._command
            self._directory = self._root.cwd()
        self._host = LocalHost()
        self._assembler = Assembler(time.time())
        self.poller = Poller(self._assembler.note_gap)
        self._sampler = ProcessSampler(pid, self)
        self._sampled: dict[int, SampledProcess] = {}
        self._recorder: py_spy.Recorder | None = None
        self._failures = 0
        self._children: set[int] = set()
        self._ended_at: float | None = None

    def begin(self) -> None:
        self._assembler.started_at = time.time()
        self._record()
        self._sampler.poll()
        self.poller.polls += [
            Poll("sampling processes", self._sampler.poll, every_s=0.2, budget=0.02, due_s=0.2),
            Poll("reading stacks", self._follow_recorder, every_s=0.1),
        ]

    def observe(self, reading: ProcessReading) -> None:
        if reading.pid == os.getpid() or reading.parent_pid == os.getpid():
            return
        if reading.is_python and reading.pid not in self._sampled:
            self._open_stream(reading)
        self._assembler.observe(reading)
        if reading.pid in self._sampled and self._recorder:
            self._sampled[reading.pid].cpu_readings.append(
                CpuReading(reading.time, reading.cpu_s, thread_clocks(reading.pid))
            )

    def process_gone(self, pid: int, time: float) -> None:
        self._assembler.process_gone(pid, time)
        if pid == self._root.pid:
            self._ended_at = time
            self.over.set()

    def snapshot(self) -> Run:
        return self._build(self._recorder.began if self._recorder else time.time())

    def finish(self) -> Run:
        self._sampler.poll()
        ended_at = self._ended_at or time.time()
        self.poller.attempt("reading stacks", self._collect)
        return self._build(ended_at)

    def _open_stream(self, reading: ProcessReading) -> None:
        self._sampled[reading.pid] = SampledProcess(reading.pid)
        is_late = reading.started < self._assembler.started_at
        age = 0.0 if is_late else max(reading.time - reading.started, 0.0)
        hello = wire.Hello(reading.pid, reading.parent_pid or 0, "", "", reading.time, reading.time, age, is_late)
        self._feed(reading.pid, [hello])
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(reading.pid)
            command = " ".join(process.cmdline())
            # A fork server's children have its command line.
            is_helper = _HELPERS.search(command) and not _HELPERS.search(
                " ".join((process.parent() or process).cmdline())
            )
            if reading.pid != self._root.pid and not is_helper:
                self._children.add(reading.pid)

    def _feed(self, pid: int, records: list[wire.Record]) -> None:
        self._assembler.feed(str(pid), map(msgspec.json.encode, records))

    def _record(self) -> None:
        """Each start costs py-spy some 20 ms a process, and each sample a little."""
        count = max(len(self._sampled), 1)
        try:
            seconds, rate = min(max(count // 2, 2), 10), min(max(400 // count, 5), 50)
            self._recorder = py_spy.Recorder(self._root.pid, seconds, rate, self._again)
        except (py_spy.SpyError, OSError) as error:
            self._go_without_stacks(error)

    def _follow_recorder(self) -> None:
        if self._recorder and self._recorder.has_ended():
            self._sampler.poll()
            if self._collect() and not self.over.is_set():
                self._record()

    def _collect(self) -> bool:
        """Whether it is worth going on."""
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return False
        ended = time.time()
        try:
            threads = recorder.finish()
            if not threads and not any(sampled.has_stacks for sampled in self._sampled.values()) and not self._ended_at:
                py_spy.dump(self._root.pid, self._again)  # A recorder that may not look does not always say so.
        except py_spy.DeniedError as error:
            self._go_without_stacks(error)
            return False
        except py_spy.SpyError as error:
            self._failures += 1
            if self._failures >= 2 and not self._ended_at:
                self._go_without_stacks(error)
            return self._failures < 2
        self._failures = 0
        for pid, sampled in self._sampled.items():
            self._feed(pid, sampled.records([each for each in threads if each.pid == pid], recorder.began, ended))
        return True

    def _go_without_stacks(self, error: Exception) -> None:
        self._assembler.note_gap(Gap("no-stacks", f"what the processes do, beyond using CPU and memory. {error}"))

    def _build(self, ended_at: float) -> Run:
        started_at = self._assembler.started_at
        job = Job(self._command, max(ended_at - started_at, 0.01), started_at, "attach-pid", directory=self._directory)
        run = self._assembler.build(job, self._describe_host(), self._root.pid)
        for process in run.processes:
            process.probed, process.python, process.probe_cpu_s = False, None, None
            process.role = "driver" if process.pid == self._root.pid and process.role == "other" else process.role
        for worker in run.workers:
            worker.tasks = None
        if any(sampled.has_stacks for sampled in self._sampled.values()):
            inference.add_messages(run, {pid: sampled.sent for pid, sampled in self._sampled.items()})
            run.gaps.append(_FROM_OUTSIDE)
        else:
            inference.add_workers_by_cpu(run, self._children)
        return run

    def _describe_host(self) -> Host:
        host = self._host.describe()
        with contextlib.suppress(psutil.Error, AttributeError):
            allowed = {core for process in self._sampler.processes() for core in process.cpu_affinity()}
            if allowed and (len(allowed) < host.cores or host.limited_by == "affinity"):
                host.cores, host.limited_by = len(allowed), "affinity" if len(allowed) != host.machine_cores else None
        return host


def _is_python(process: psutil.Process) -> bool:
    names = []
    for read in (process.name, process.exe, lambda: (process.cmdline() or [""])[0]):
        with contextlib.suppress(psutil.Error, OSError):
            names.append(PurePath(read()).name)
    if any(PYTHON_NAME.match(name) for name in names):
        return True
    try:  # Python may be embedded in another program.
        return any("libpython" in region.path for region in process.memory_maps())
    except (psutil.Error, AttributeError):
        return False


def _python_process(pid: int) -> psutil.Process:
    find_it = "`ps x | grep python` lists yours."
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            raise NotDeliveredError(f"Process {pid} has ended. {find_it}")
        if pid == os.getpid():
            raise NotDeliveredError(f"Process {pid} is diagnose itself. {find_it}")
        if _is_python(process):
            return process
        name = process.name()
        inner = next((each for each in process.children(True) if _is_python(each) and each.pid != os.getpid()), None)
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        raise NotDeliveredError(f"There is no process {pid} on this machine. {find_it}") from None
    except psutil.AccessDenied:
        raise NotDeliveredError(
            f"Process {pid} is another user's. {py_spy.how_to_get_rights(f'attach --pid {pid}')}"
        ) from None
    way_out = f"It runs Python as process {inner.pid}: use --pid {inner.pid}." if inner else find_it
    raise NotDeliveredError(f"Process {pid} is `{name}`, not Python. {way_out}")
