"""One look at one process: straight from /proc where there is one, through psutil elsewhere."""

import contextlib
import os
import re
import time
from pathlib import Path

import psutil

from diagnose.collectors.probe.machine import has_proc
from diagnose.collectors.system.readings import ProcessReading

PYTHON_NAME = re.compile(r"python|pypy", re.IGNORECASE)
_PEAK_RSS = re.compile(rb"VmHWM:\s*(\d+)")


def _name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except OSError:
        return program_of(process).name


def program_of(process: psutil.Process) -> Path:
    try:
        return Path(process.exe())
    except OSError:  # Wine lacks the call that psutil uses, and its other figures are still good.
        return Path(next(iter(process.cmdline()), ""))


def _is_launcher(program: Path) -> bool:
    """On Windows, the python.exe of a virtual environment only starts the real one."""
    return program.suffix == ".exe" and (program.parent.parent / "pyvenv.cfg").exists()


class PsutilReader:
    """Its methods raise psutil.Error or OSError once the process is gone."""

    def __init__(self, process: psutil.Process, not_before: float) -> None:
        self.process = process
        self.has_exited = False
        self._parent_pid = process.ppid()
        # psutil adds a boot time that is rounded to whole seconds.
        self._started = min(max(process.create_time(), not_before), time.time())
        self._known_as: str | None = None
        self._runs_python = False

    def read(self) -> ProcessReading:
        process = self.process
        if not process.is_running():
            raise psutil.NoSuchProcess(process.pid)
        with process.oneshot():
            self.has_exited = process.status() == psutil.STATUS_ZOMBIE
            name, cpu, memory = _name_of(process), process.cpu_times(), process.memory_info()
            return self._reading(
                name, cpu.user + cpu.system, memory.rss, process.num_threads(), None, getattr(memory, "peak_wset", None)
            )

    def _reading(
        self, name: str, cpu_s: float, rss: int, threads: int, run_queue_s: float | None, peak_rss: int | None
    ) -> ProcessReading:
        is_python = self._is_python(name)
        return ProcessReading(
            time.time(), self.process.pid, self._parent_pid, self._started, name, is_python, cpu_s, rss, threads,
            run_queue_s, peak_rss, self._narrowed_affinity(),
        )  # fmt: skip

    def _narrowed_affinity(self) -> list[int] | None:
        if not hasattr(os, "sched_getaffinity"):
            return None
        cores = os.sched_getaffinity(self.process.pid)
        return sorted(cores) if len(cores) < len(os.sched_getaffinity(0)) else None

    def _is_python(self, name: str) -> bool:
        """A console script has its own name, and a new name may mean a new program."""
        if name != self._known_as:
            self._known_as, self._runs_python = name, bool(PYTHON_NAME.match(name))
            with contextlib.suppress(psutil.Error, OSError):
                program = program_of(psutil.Process(self.process.pid))
                self._runs_python = bool(PYTHON_NAME.match(program.name or name)) and not _is_launcher(program)
        return self._runs_python


class ProcReader(PsutilReader):
    """Cheaper than psutil, and it also knows how long threads waited for a core."""

    def __init__(self, process: psutil.Process, not_before: float) -> None:
        super().__init__(process, not_before)
        self._folder = f"/proc/{process.pid}"
        self._tick_s = 1 / os.sysconf("SC_CLK_TCK")
        self._page_bytes = os.sysconf("SC_PAGE_SIZE")
        self._start_ticks = self._stat()[1][19]
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(self._start_ticks) * self._tick_s
        self._started = min(max(time.time() - age, not_before), time.time())
        self._waited_ns: dict[str, int] = {}
        self._waited_by_ended_threads_ns = 0

    def read(self) -> ProcessReading:
        name, fields = self._stat()
        if fields[19] != self._start_ticks:
            raise psutil.NoSuchProcess(self.process.pid)
        threads = int(fields[17])
        self.has_exited = fields[0] in (b"Z", b"X") and threads <= 1
        cpu_s = (int(fields[11]) + int(fields[12])) * self._tick_s
        rss = int(fields[21]) * self._page_bytes
        return self._reading(name, cpu_s, rss, threads, self._run_queue_s(threads), self._peak_rss())

    def _stat(self) -> tuple[str, list[bytes]]:
        head, _, tail = _read(f"{self._folder}/stat").rpartition(b") ")
        if not tail:
            raise psutil.NoSuchProcess(self.process.pid)
        return head.partition(b"(")[2].decode(errors="replace"), tail.split()

    def _peak_rss(self) -> int | None:
        found = _PEAK_RSS.search(_read(f"{self._folder}/status"))
        return int(found[1]) * 1024 if found else None

    def _run_queue_s(self, threads: int) -> float | None:
        ids = os.listdir(f"{self._folder}/task") if threads > 1 else [str(self.process.pid)]  # noqa: PTH208
        waited = {}
        for thread in ids:
            with contextlib.suppress(OSError, IndexError):
                waited[thread] = int(_read(f"{self._folder}/task/{thread}/schedstat").split()[1])
        self._waited_by_ended_threads_ns += sum(ns for thread, ns in self._waited_ns.items() if thread not in waited)
        self._waited_ns = waited
        return (self._waited_by_ended_threads_ns + sum(waited.values())) / 1e9 if waited else None


def best_reader() -> type[PsutilReader]:
    return ProcReader if has_proc() else PsutilReader


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
