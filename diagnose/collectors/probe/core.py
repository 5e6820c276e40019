"""The probe of one process: its parts, and its life from install through forks to removal."""

from __future__ import annotations

import atexit
import os
import sys
import time
from _thread import RLock, _local, get_ident, get_native_id  # type: ignore[attr-defined, unused-ignore]
from itertools import starmap
from os import getpid

from . import address_space, engines, machine
from .accounts import STARTUP, WAIT, Account
from .clock import unix_time
from .imports import ImportWatcher
from .interrupts import raise_if_from_handler
from .loops import LoopWatcher
from .pacer import Pacer
from .patches import Patches
from .places import Places
from .sampler import Sampler
from .sinks import to_line
from .traffic import Traffic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from .guests import Guest
    from .sinks import Sink

    class Watcher(Protocol):
        def tick(self, elapsed: float) -> None: ...
        def drain(self) -> dict[str, Any]: ...


_NOTED_LIBRARIES = ("numpy", "sklearn", "numba", "torch", "jax", "cupy", "tensorflow", "gevent")
_HELPER_PROGRAMS = ("resource_tracker import main", "forkserver import main")
_STARTING_PROGRAMS = ("--multiprocessing-fork", "popen_loky", "forkserver import main")


class _ThreadAccount(_local):
    def __init__(self, probe: Probe) -> None:
        self.account = probe.claim_account()


class Probe:
    def __init__(self, sink: Sink) -> None:
        self.active = False
        self.places = Places()
        self.patches = Patches()
        self.watchers: list[Watcher] = []
        self.pickle_observers: list[Callable[[object, str | None, Any], None]] = []
        self._imports = ImportWatcher(self.note_fault)
        self.when_imported = self._imports.when_imported
        self._sink = sink
        self._guests: list[Guest] = []
        self._faults: set[str] = set()
        self._tallies: list[Any] = []

    def install(self, late: bool) -> None:
        self._begin(late, forked=False)
        self._imports.install()
        self.loops = LoopWatcher(self)
        engines.install(self)
        for name in ("fork", "forkpty") if hasattr(os, "fork") else ():
            self.patches.wrap_builtin([sys.modules["posix"], sys.modules["os"]], name, self._around_fork)
        address_space.make_room(self)
        atexit.register(self.finish)
        self._start_thread()

    @property
    def folder(self) -> str | None:
        """The spool, if records go to one."""
        return getattr(self._sink, "folder", None)

    def is_watching_this_process(self) -> bool:
        """Not in a child that C code has forked, which has a copy of the probe but not its thread."""
        return self.active and self._pid == getpid()

    def has_guest(self, watcher: str) -> bool:
        return any(guest.watcher == watcher for guest in self._guests)

    def admit(self, guest: Guest) -> None:
        with self._looking:
            self.look(True)
            guest.greet(self)
            self._guests = [*self._guests, guest]

    def dismiss(self, guest: Guest) -> None:
        """The probe ends with its last listener."""
        with self._looking:
            if self.active:
                self.guard("last look", self.look, True)
            self._guests = [other for other in self._guests if other is not guest]
        if not self._guests and not self._sink.write(b""):
            self.uninstall()

    def uninstall(self) -> None:
        self.finish()
        self._remove_hooks()

    def finish(self) -> None:
        """The last look, at the process's end."""
        if self.is_watching_this_process():
            self._pacer.stop()
            # A sampler that is stuck must not keep the process from ending.
            if self._looking.acquire(True, 1.0):
                try:
                    self.guard("last look", self.look, True)
                finally:
                    self._looking.release()
            self.send("end", {"time": time.perf_counter(), "peak_rss": self.guard("memory", machine.peak_rss_bytes)})
            self._deactivate()

    def retire(self) -> None:
        """Give up without last words."""
        self._deactivate()
        self._remove_hooks()

    def look(self, flush: bool) -> None:
        with self._looking:
            self.sampler.tick(self._pacer.ident)
            if flush:
                self._flush()

    def send(self, kind: str, facts: dict[str, Any]) -> None:
        self._write({"kind": kind, "facts": facts})

    def guard(self, part: str, function: Callable[..., Any], *args: Any) -> Any:
        """Call our own code from the job's: a fault becomes a blind spot."""
        try:
            return function(*args)
        except Exception as error:
            self.note_fault(part, error)
            return None

    def note_fault(self, part: str, error: BaseException) -> None:
        raise_if_from_handler(error)
        if part not in self._faults:
            self._faults.add(part)
            self.send("fault", {"part": part, "error": type(error).__name__})
            if machine.disabled("silence"):
                sys.__excepthook__(type(error), error, error.__traceback__)

    def claim_account(self) -> Account:
        ident = get_ident()
        account = self.accounts.get(ident)
        if account is None or account.claimed or account.native_id not in (None, get_native_id()):
            if account is not None:
                self.replaced.append(account)
            account = Account(time.perf_counter())
        account.claimed, account.native_id = True, get_native_id()
        # Threads that outlive the probe must not pile up here.
        if self.active:
            self.accounts[ident] = account
        else:
            account.close()
        return account

    def current_task_name(self) -> str | None:
        return self.local.account.task

    def task_name_of(self, ident: int) -> str | None:
        account = self.accounts.get(ident)
        return account.task if account else None

    def send_loops(self) -> None:
        for facts in self.guard("loop watcher", self.loops.drain) or ():
            self.send("loops", facts)

    def open_tally(self) -> Any:
        memory = self._sink.open_tally()
        self._tallies.append(memory)  # Never closed: by then its descriptor's number may be the job's.
        return memory

    def _begin(self, late: bool, forked: bool) -> None:
        self.active = True
        self._pid = getpid()
        self._looking = RLock()
        self.accounts: dict[int, Account] = {}
        self.replaced: list[Account] = []
        self.traffic = Traffic(self)
        self.sampler = Sampler(self, late)
        self._pacer = Pacer(self, forked, self._sink.head_start_s)
        self.facts: dict[str, Any] = {}
        self._guests = []
        self.local = _ThreadAccount(self)
        command = " ".join(sys.orig_argv[1:])
        self._is_helper = not forked and any(program in command for program in _HELPER_PROGRAMS)
        if not late:
            self.local.account.role = "main"
        if not forked and not late and any(program in command for program in _STARTING_PROGRAMS):
            self.local.account.phase = STARTUP
        self.hello = {
            "pid": self._pid,
            "parent": os.getppid(),
            "host": machine.host_name(),
            "python": ".".join(map(str, sys.version_info[:3])),
            "time": unix_time(),
            "clock": time.perf_counter(),
            "age": 0.0 if late or forked else time.process_time(),
            "late": late,
            "forked": forked,
            "helper": self._is_helper,
        }
        self.send("hello", self.hello)

    def _start_thread(self) -> None:
        # A resource tracker only waits, and so does a fork server once it has forked.
        if self.active and (not self._is_helper or self._is_preloading()):
            self.guard("sampler", self._pacer.start)

    def _is_preloading(self) -> bool:
        """A fork server runs the top of the script, and imports what it was told to."""
        return self._is_helper and self.local.account.phase == STARTUP

    def _around_fork(self, fork: Callable[[], Any]) -> Callable[[], Any]:
        """Iterators make the three calls, so that no frame of ours takes the blame for a warning of `fork`."""
        return map(self._after_fork, starmap(fork, iter(self._before_fork, None))).__next__

    def _before_fork(self) -> tuple[()]:
        if self.is_watching_this_process():
            self.guard("fork", self._pacer.stop)
            if self._is_preloading():
                self.local.account.switch(WAIT)
                self.guard("fork", self.look, True)
        return ()

    def _after_fork(self, result: Any) -> Any:
        is_child = (result[0] if type(result) is tuple else result) == 0
        if self.active and is_child:
            self.guard("fork", self._begin_in_child)
        if self._pid == getpid():
            self._start_thread()
        return result

    def _begin_in_child(self) -> None:
        sink = self._sink.for_child()
        self.loops.reset()
        if sink is None:
            self.retire()
        else:
            self._sink = sink
            self._begin(late=False, forked=True)

    def _flush(self) -> None:
        record = self.sampler.window()
        record.update(self.traffic.drain())
        for watcher in self.watchers:
            record.update(self.guard("engine watcher", watcher.drain) or {})
        record["loops"] = self.guard("loop watcher", self.loops.drain) or []
        facts = {
            "libraries": [name for name in _NOTED_LIBRARIES if name in sys.modules],
            "thread_settings": machine.thread_settings(),
            "executor_size": self.traffic.executor_size,
            "has_gil": sys._is_gil_enabled() if hasattr(sys, "_is_gil_enabled") else True,
        }
        if facts != self.facts:
            record["process"] = self.facts = facts
        self._write(record)

    def _write(self, record: dict[str, Any]) -> None:
        if not self.is_watching_this_process():
            return
        try:
            line = to_line(record)
            for guest in self._guests:
                guest.write(record, line)
            listening = self._sink.write(line) or bool(self._guests)
        except Exception as error:
            raise_if_from_handler(error)
            listening = False
        if not listening:
            self.retire()

    def _deactivate(self) -> None:
        self.active = False
        # A worker's loop keeps the hooks that it has already looked up, and nobody drains what they note.
        for account in list(self.accounts.values()):
            account.close()

    def _remove_hooks(self) -> None:
        self._imports.remove()
        self.patches.undo()
        self.watchers = []
        atexit.unregister(self.finish)
        if hasattr(self, "loops"):
            self.guard("loop watcher", self.loops.close)
