"""The probe of one process: its parts, and its life from install through forks to removal."""

from __future__ import annotations

import atexit
import os
import sys
import time
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable
from itertools import starmap
from os import getpid
from typing import Any

from . import address_space, engines, machine, signals
from .accounting.accounts import STARTUP, WAIT
from .context import Probe
from .inspection.atomic import is_free_threaded
from .inspection.introduction import introduce, introduce_child, is_starting_a_worker
from .interrupts import raise_if_from_handler
from .memory.watcher import MemoryWatcher
from .output.listeners import Listener
from .output.sinks import FileSink, Sink, to_line
from .sampling.brief import brief_life
from .sampling.sampler import Sampler
from .sampling.thread import TICK_S, SamplerThread
from .serialization.watcher import SerializationWatcher
from .solvers import SolverWatcher
from .wire import End, Hello, ProcessFacts, Record, TrafficSums

# One slot for the whole interpreter, since copies of this package may be loaded side by side.
_SLOT = "_diagnose_probe"
_live_sys = sys.modules["sys"]
_NOTED_LIBRARIES = ("numpy", "numpy.random", "sklearn", "numba", "torch", "jax", "cupy", "tensorflow", "gevent")


class RunningProbe(Probe):
    _listeners: list[Listener]
    _facts: ProcessFacts | None
    _sampler: Sampler | None

    def install(self, late: bool) -> None:
        self._begin(introduce(late))
        if not late and is_starting_a_worker():
            self.local.account.phase = STARTUP
        self._sampler = Sampler(self)
        self.imports.install()
        self._solvers = SolverWatcher(self)
        self._serialization = SerializationWatcher(self)
        self._memory = MemoryWatcher(self, late)
        engines.install(self)
        for name in ("fork", "forkpty") if hasattr(os, "fork") else ():
            self.patches.wrap_builtin([sys.modules["posix"], sys.modules["os"]], name, self._around_fork)
        # A job that saves the thresholds, or multiplies them as Dask's scheduler does, must not get the raised ones.
        self.patches.wrap_builtin([sys.modules["gc"]], "get_threshold", lambda _: self.collector_hold.jobs_thresholds)
        signals.hook_kill(self)
        address_space.make_room(self)
        atexit.register(self.finish)
        self._start_thread()

    @property
    def sampler(self) -> Sampler:
        """A forked child makes its own only when it needs one."""
        if self._sampler is None:
            with self._sampling:
                self._sampler = self._sampler or Sampler(self)
        return self._sampler

    def has_listener(self, watcher: str) -> bool:
        return any(listener.watcher == watcher for listener in self._listeners)

    def add_listener(self, listener: Listener) -> None:
        with self._sampling:
            self.sample(True)
            for watcher in self.watchers:
                if hasattr(watcher, "introduce_again"):
                    watcher.introduce_again()
            so_far = self.sampler.so_far()
            so_far.process = self._facts
            self.traffic.add_totals_to(so_far)
            listener.greet(self.hello, so_far)
            self._listeners = [*self._listeners, listener]

    def remove_listener(self, listener: Listener) -> None:
        """The probe ends with its last listener."""
        with self._sampling:
            if self.active:
                self.guard("last sample", self.sample, True)
            self._listeners = [other for other in self._listeners if other is not listener]
        if not self._listeners and not self._sink.write(b""):
            self.uninstall()

    def uninstall(self) -> None:
        self.finish()
        self._remove_hooks()

    def finish(self) -> None:
        if self.is_watching_this_process():
            if not self.guard("last sample", self._send_brief_life):
                self._stop_sampling()
            self.send(End(time.perf_counter(), self.guard("memory", machine.peak_rss_bytes)))
            self._deactivate()

    def give_up(self) -> None:
        self._deactivate()
        self._remove_hooks()

    def sample(self, flush: bool, late_s: float = 0.0) -> None:
        with self._sampling:
            self.sampler.tick(self._thread.ident, late_s)
            if flush:
                self._flush()

    def catch_up(self) -> None:
        if self._thread.is_overdue(self.sampler.last_flush) or self.sampler.has_untold_tasks_beside(self.local.account):
            self.sample(True)

    def keep_sampling(self) -> None:
        self.sampler.steady_since = self.sampler.last_tick

    def sample_afresh(self) -> None:
        self._thread.start_pace_afresh()

    def note_dask_task(self, name: str | None) -> None:
        self._thread.switch_interval.note_task(name)

    def send(self, *records: Record) -> None:
        if not records or not self.is_watching_this_process():
            return
        try:
            for listener in self._listeners:
                for record in records:
                    listener.note(record)
            is_heard = self._sink.write(b"".join(map(to_line, records))) or bool(self._listeners)
        except Exception as error:
            raise_if_from_handler(error)
            is_heard = False
        if not is_heard:
            self.give_up()

    def send_loops(self) -> None:
        self.send(*self._drain_loops())

    def _begin(self, hello: Hello) -> None:
        self.hello = hello
        self._open_accounts()
        self._sampling = RLock()
        self._sampler = self._facts = None
        self._thread = SamplerThread(self, lambda: self.sampler, hello.forked, self._sink.head_start_s)
        self._listeners = []
        if not hello.late:
            self.local.account.role = "main"
        self.send(hello)

    def _start_thread(self) -> None:
        # A fork server only waits once it has forked.
        if self.active and (not self.hello.helper or self._is_preloading()):
            self.guard("sampler", self._thread.start)

    def _is_preloading(self) -> bool:
        """A fork server runs the top of the script, and imports what it was told to."""
        return self.hello.helper and self.local.account.phase == STARTUP

    def _around_fork(self, fork: Callable[[], Any]) -> Callable[[], Any]:
        """Iterators make the three calls, so that no frame of ours takes the blame for a warning of `fork`."""
        return map(self._after_fork, starmap(fork, iter(self._before_fork, None))).__next__

    def _before_fork(self) -> tuple[()]:
        if self.is_watching_this_process():
            self.guard("fork", self._thread.stop_for_fork)
            if self._is_preloading():
                self.local.account.switch(WAIT)
                self.guard("fork", self.sample, True)
        return ()

    def _after_fork(self, result: Any) -> Any:
        is_child = (result[0] if type(result) is tuple else result) == 0
        if self.active and is_child:
            self.guard("fork", self._begin_in_child)
        if self._pid == getpid():
            self._start_thread()
        return result

    def _begin_in_child(self) -> None:
        # To free them, the child would have to copy their pages.
        self._parents_notes = self._sampler, self._thread, self.traffic, self.accounts, self.local, self.hello
        sink = self._sink.for_child()
        self._solvers.reset()  # What the parent has seen is the parent's to report.
        self._serialization.reset()
        self._memory.reset_in_child()
        if sink is None:
            self.give_up()
        else:
            self._sink, forking = sink, self.local.account
            self._begin(introduce_child(self.hello, forking.native_id))
            if forking.phase == STARTUP:  # An engine is starting a worker.
                self.local.account.phase = STARTUP

    def _send_brief_life(self) -> bool:
        """If there is one. The thread may then sleep on, since such a child leaves through `os._exit`."""
        life = None if self._sampler else brief_life(self.local.account, [*self.accounts.values()], self.with_proc)
        if life is not None:
            sums = [self.traffic.add_to(TrafficSums())] if self.traffic.has_entries() else []
            self.send(life, *sums, *self._solvers.drain())
        return life is not None

    def _stop_sampling(self) -> None:
        self._thread.stop()
        # A sampler that is stuck must not keep the process from ending.
        if self._sampling.acquire(True, 1.0):
            try:
                self.guard("last sample", self._take_last_sample)
            finally:
                self._sampling.release()

    def _take_last_sample(self) -> None:
        """The stack of a child that ends before its first sample shows only that it is ending."""
        is_brief = self.hello.forked and time.perf_counter() - self.hello.clock < TICK_S
        self.sampler.tick(self._thread.ident, with_stacks=not is_brief)
        self._flush()

    def _flush(self) -> None:
        window = self.sampler.window()
        self.traffic.add_to(window)
        for watcher in self.watchers:
            self.guard("engine watcher", watcher.add_to, window)
        facts = ProcessFacts(
            libraries=[name for name in _NOTED_LIBRARIES if name in sys.modules],
            thread_settings=machine.thread_settings(),
            executor_size=self.traffic.executor_size,
            has_gil=not is_free_threaded(),
        )
        if facts != self._facts:
            window.process = self._facts = facts
        self.send(window, *self.errors.drain(), *self._drain_loops())

    def _drain_loops(self) -> list[Record]:
        drained = (self.guard("loop watcher", watcher.drain) for watcher in (self.sampler.loops, self._solvers))
        return [record for records in drained for record in records or ()]

    def _deactivate(self) -> None:
        self.active = False
        # A worker's loop keeps the hooks that it has already looked up, and nobody drains what they note.
        for account in list(self.accounts.values()):
            account.close()

    def _remove_hooks(self) -> None:
        self.imports.remove()
        self.patches.undo()
        self._memory.timer.remove()
        self.watchers = []
        atexit.unregister(self.finish)
        self.pickle_observers.clear()


def current() -> RunningProbe | None:
    probe: RunningProbe | None = getattr(_live_sys, _SLOT, None)
    return probe if probe is not None and probe.active else None


def start(folder: str, late: bool = False) -> RunningProbe | None:
    """Watch this process and write to `folder`. `late`: the process has been running for a while."""
    sink = FileSink(folder)
    return start_with(sink, late) if sink.exists() else None


def start_with(sink: Sink, late: bool = True) -> RunningProbe | None:
    """Watch this process, unless another probe does."""
    if current() is not None:
        return None
    probe = RunningProbe(sink)
    setattr(_live_sys, _SLOT, probe)
    probe.install(late)
    return probe


def stop() -> None:
    """Write what is left, and take out every hook."""
    probe = current()
    if probe is not None:
        probe.uninstall()
    vars(_live_sys).pop(_SLOT, None)
