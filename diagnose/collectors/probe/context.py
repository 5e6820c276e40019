"""What hooks and watchers may use of the probe that they belong to."""

from __future__ import annotations

import sys
import time
from _thread import _local, get_ident, get_native_id  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable
from os import getpid
from typing import Any, Protocol

from . import machine
from .accounting.accounts import Account
from .accounting.errors import ErrorLog
from .accounting.traffic import Observer, Traffic
from .hooking.imports import ImportWatcher
from .hooking.patches import Patches
from .inspection.collector_hold import CollectorHold
from .inspection.places import Places
from .interrupts import raise_if_from_handler
from .output.sinks import Sink
from .wire import Fault, Hello, Line, Record, Window


class Watcher(Protocol):
    def tick(self, elapsed: float) -> None: ...
    def add_to(self, window: Window) -> None: ...


class _ThreadAccount(_local):
    def __init__(self, probe: Probe) -> None:
        self.account = probe.claim_account()


class Probe:
    hello: Hello

    def __init__(self, sink: Sink) -> None:
        self.active = False
        self.with_proc = machine.has_proc()
        self.places = Places()
        self.patches = Patches()
        self.collector_hold = CollectorHold()
        self.imports = ImportWatcher(self.note_fault)
        self.when_imported = self.imports.when_imported
        self.watchers: list[Watcher] = []
        self.pickle_observers: list[Observer] = []
        self.worker_namespaces: Callable[[], list[dict[str, Any]]] = list
        """Where an engine's workers keep things for the job, beside its own variables."""
        self._sink = sink
        self._faults: set[str] = set()
        self._tallies: list[Any] = []

    def send(self, *records: Record) -> None:
        raise NotImplementedError

    def send_loops(self) -> None:
        """What the loop reader has found since the last window, at once."""
        raise NotImplementedError

    def sample(self, flush: bool, late_s: float = 0.0) -> None:
        """Look at every thread now; with `flush`, also write a window."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """After a pool's task: write a window if one is overdue, or if threads ran tasks that no tally counts."""
        raise NotImplementedError

    def keep_sampling(self) -> None:
        """Something goes on that only samples can time, so they must not thin out."""
        raise NotImplementedError

    def sample_afresh(self) -> None:
        """Something has begun that may be brief beside the process's age, so it is seen as closely as a new process."""
        raise NotImplementedError

    def note_dask_task(self, name: str | None) -> None:
        """A lane of a worker has begun it."""
        raise NotImplementedError

    def finish(self) -> None:
        """The last sample, at the process's end."""
        raise NotImplementedError

    def give_up(self) -> None:
        """Stop without a last record."""
        raise NotImplementedError

    @property
    def folder(self) -> str | None:
        """The spool, if records go to one."""
        return getattr(self._sink, "folder", None)

    def is_watching_this_process(self) -> bool:
        """Not in a child that C code has forked, which has a copy of the probe but not its thread."""
        return self.active and self._pid == getpid()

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
            self.send(Fault(part, type(error).__name__))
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

    def note_task_error(self, error: BaseException) -> None:
        """The task of the calling thread has raised it."""
        self.send(*self.guard("task errors", self.errors.note, self.local.account, error) or ())

    def observe_pickled(self, message: object, task: str | None = None, place: Line | None = None) -> None:
        for observer in self.pickle_observers:
            self.guard("serialization check", observer, message, task, place)

    def open_tally(self) -> Any:
        memory = self._sink.open_tally()
        self._tallies.append(memory)  # Never closed: by then its descriptor's number may be the job's.
        return memory

    def _open_accounts(self) -> None:
        """At the start, and again in a forked child."""
        self.active = True
        self._pid = getpid()
        self.accounts: dict[int, Account] = {}
        self.replaced: list[Account] = []
        """Of ended threads whose ident a new one has taken."""
        self.traffic = Traffic(self.places, self.observe_pickled)
        self.errors = ErrorLog(self.places)
        self.local = _ThreadAccount(self)
