"""Samples a process and its descendants from outside."""

import contextlib
import time
from collections.abc import Iterable
from typing import Protocol

import psutil

from diagnose.collectors.system.process_readers import PsutilReader, best_reader
from diagnose.collectors.system.readings import ProcessReading


class Observer(Protocol):
    def observe(self, reading: ProcessReading) -> None: ...

    def process_gone(self, pid: int, time: float) -> None: ...


class ProcessSampler:
    def __init__(self, root_pid: int, observer: Observer, not_before: float = 0.0, older: Iterable[int] = ()) -> None:
        """`older` are pids that lived before the root did, and need no look."""
        self.cpu_s = 0.0
        """Used so far by all processes that were seen."""
        self._observer = observer
        self._reader = best_reader()
        self._readers: dict[int, PsutilReader] = {}
        self._latest: dict[int, ProcessReading] = {}
        self._known_pids = {root_pid, *older}
        self._scanned_at = not_before
        with contextlib.suppress(psutil.Error, OSError):
            self._readers[root_pid] = self._reader(psutil.Process(root_pid), not_before)

    def poll(self) -> None:
        self._discover()
        for pid, reader in list(self._readers.items()):
            try:
                self._take(reader.read())
            except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                self._forget(pid)
            except (psutil.Error, OSError):
                continue  # Another user's, after sudo: its children may still be ours.
            else:
                if reader.has_exited:
                    self._forget(pid)

    def processes(self) -> list[psutil.Process]:
        """Those that lived at the last look, orphans included. Any thread may ask."""
        return [reader.process for reader in self._readers.copy().values()]

    def _take(self, reading: ProcessReading) -> None:
        before = self._latest.get(reading.pid)
        self.cpu_s += reading.cpu_s - (before.cpu_s if before else 0.0)
        self._latest[reading.pid] = reading
        self._observer.observe(reading)

    def _forget(self, pid: int) -> None:
        del self._readers[pid]
        if self._latest.pop(pid, None):
            self._observer.process_gone(pid, time.time())

    def _discover(self) -> None:
        """Only new processes are asked for their parent, so a busy machine costs little more than an idle one."""
        now, pids = time.time(), set(psutil.pids())
        children: dict[int, list[psutil.Process]] = {}
        for pid in pids - self._known_pids:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
        parents = [pid for pid in children if pid in self._readers]
        while parents:
            for child in children.pop(parents.pop(), []):
                with contextlib.suppress(psutil.Error, OSError):
                    self._readers[child.pid] = self._reader(child, self._scanned_at)
                    parents.append(child.pid)
        self._known_pids, self._scanned_at = pids, now
