"""The probe's one thread. It keeps its own cost within a budget, and steps aside for a fork."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found, unused-ignore]
import sys
from _thread import allocate_lock, get_ident, get_native_id, stack_size, start_new_thread
from collections.abc import Callable
from itertools import chain, starmap
from os import F_OK, access
from time import perf_counter, sleep, thread_time

from ..address_space import STACK_BYTES
from ..context import Probe
from ..cpython import untraced_start
from .sampler import Sampler
from .switch_interval import SwitchInterval

TICK_S = 0.02
LONGEST_TICK_S = 0.5
MAX_FAULTS = 20
_STEADY_BUDGET = 1 / 3  # Of the usual one. More samples of the same activity add little.
_SAMPLES_PER_STEADY_SPELL = 3  # So its end is placed to within a sixth of its length.
_FRESH_AGE_S = 1.0  # The closest sampling is only for a job that may end within a second.
_OVERDUE_S = 2 * LONGEST_TICK_S
_WAKING_S = 0.0003
_ALL_SIGNALS = tuple(_signal.valid_signals())


def _budget(age: float) -> float:
    """The share of one core that the thread may use. A longer job needs fewer samples a second."""
    return min(max(0.01 / age, 0.0015), 0.01)


def _needed_tick_s(age: float) -> float:
    """Enough for a verdict on a job that ends now, whatever it costs."""
    return TICK_S if age < 0.6 else max(age / 60, 2.5 * TICK_S)


def _tick_s(age: float, cost_s: float, steady_s: float) -> float:
    """As long as the budget asks and the job allows: threads that keep doing the same need few samples."""
    affordable_s = cost_s / _budget(age)
    while_changing_s = min(affordable_s, _needed_tick_s(age))
    while_steady_s = min(affordable_s / _STEADY_BUDGET, steady_s / _SAMPLES_PER_STEADY_SPELL)
    return min(max(while_changing_s, while_steady_s, TICK_S), LONGEST_TICK_S)


def _window_s(age: float) -> float:
    """Short windows show a short job in detail; long ones keep a long job cheap."""
    return min(max(age / 20, 0.1), 0.5) if age < 120 else min(age / 240, 2.0)


def _has_subinterpreters() -> bool:
    module = sys.modules.get("_interpreters") or sys.modules.get("_xxsubinterpreters")
    return module is not None and hasattr(module, "list_all") and len(module.list_all()) > 1


def _start_with_small_stack(function: Callable[..., object], arguments: tuple[object, ...]) -> int:
    """The size is a setting of the whole process, so no thread of the job may start in between."""
    before: list[int] = []
    shrink = map(before.append, map(stack_size, (STACK_BYTES,)))
    restore = map(stack_size, before)
    try:
        _, ident, _ = chain(shrink, map(start_new_thread, (function,), (arguments,)), restore)
    finally:
        list(restore)
    return ident or 0


class SamplerThread:
    def __init__(self, probe: Probe, sampler: Callable[[], Sampler], forked: bool, head_start_s: float) -> None:
        self._probe = probe
        self._sampler = sampler
        self._forked = forked
        self._used = self._cost_s = self._jitter = self._waiting_cpu_s = 0.0
        self._faults = 0
        self._paced_since = perf_counter() - head_start_s
        self._tick_s = TICK_S
        self._due_at = perf_counter() + TICK_S
        self._wake = allocate_lock()
        self._alive = allocate_lock()
        self._native_id = 0
        self.ident: int | None = None
        self.switch_interval = SwitchInterval()

    def start(self) -> None:
        if not self._alive.acquire(False):
            return
        self._wake.acquire(False)
        function, arguments = untraced_start(self._run)
        steps = chain(self._probe.collector_hold.beginning(), starmap(function, (arguments,)))
        # The thread inherits this mask, so that it never takes a signal that the job waits for.
        mask = getattr(_signal, "pthread_sigmask", None)
        before = mask(_signal.SIG_BLOCK, ()) if mask else None
        try:
            if mask:
                mask(_signal.SIG_BLOCK, _ALL_SIGNALS)
            self.ident = _start_with_small_stack(any, (steps,))
        except RuntimeError:
            self._alive.release()
            raise
        finally:
            if mask:
                mask(_signal.SIG_SETMASK, before)

    def stop(self) -> None:
        deadline = perf_counter() + 2.0
        while True:
            # Again each time round: another thread that forks may have started it anew.
            try:
                self._wake.release()
            except RuntimeError:
                pass
            if get_ident() == self.ident or perf_counter() > deadline:
                return
            if self._alive.acquire(True, 0.01):
                break
        self._alive.release()
        self.ident = None

    def stop_for_fork(self) -> None:
        """Returns once the system no longer counts the thread: Python 3.12 warns of a fork beside one."""
        self.stop()
        deadline = perf_counter() + 0.1
        while access(f"/proc/self/task/{self._native_id}", F_OK) and perf_counter() < deadline:
            sleep(0.00005)

    def start_pace_afresh(self) -> None:
        self._paced_since = max(self._paced_since, perf_counter() - _FRESH_AGE_S)

    def is_overdue(self, last_flush: float) -> bool:
        return perf_counter() - last_flush > self._window_s() + _OVERDUE_S

    def _sleep(self) -> bool:
        """Until the next look is due. False if the thread was told to stop."""
        pause_s = max(self._due_at - perf_counter(), 0.002)
        return not self._probe.collector_hold.lift_for(self._wake.acquire, True, pause_s)

    def _run(self) -> None:
        probe = self._probe
        self._native_id, self._used = get_native_id(), 0.0
        try:
            while probe.active and self._sleep():
                self._due_at = self._step()
        except BaseException as error:
            probe.note_fault("sampler", error)
            probe.give_up()
        finally:
            self.switch_interval.give_back()
            probe.collector_hold.end()
            self._alive.release()

    def _step(self) -> float:
        """One look; returns when the next is due."""
        probe, sampler = self._probe, self._sampler()
        late_s = perf_counter() - self._due_at
        self._waiting_cpu_s += max(thread_time() - self._used - _WAKING_S, 0.0)
        if _has_subinterpreters():
            raise RuntimeError("the stacks of other interpreters cannot be read safely")
        try:
            probe.sample(sampler.last_tick + self._tick_s - sampler.last_flush >= self._window_s(), late_s)
        except Exception as error:
            self._faults += 1
            if self._faults > MAX_FAULTS:
                raise
            probe.note_fault("sampler", error)
        if self._forked and not probe.accounts:
            probe.finish()  # A child forked from a thread ends with its last thread, which must not be this one.
        now = perf_counter()
        watched_s, accounts = now - probe.hello.clock, list(probe.accounts.values())
        self.switch_interval.note_wake(late_s, watched_s)
        self.switch_interval.adjust(accounts, sampler.crowded_ticks, self._waiting_cpu_s, watched_s)
        cost, self._used = thread_time() - self._used, thread_time()
        sampler.own_cpu += cost
        self._cost_s += (cost - self._cost_s) / 8
        self._tick_s = _tick_s(now - self._paced_since, self._cost_s, sampler.last_tick - sampler.steady_since)
        # An irregular step, so that samples do not lock on to a job's own rhythm.
        self._jitter = (self._jitter + 0.618) % 1
        tick_s = TICK_S if sampler.loops.wants_close_look() else self._tick_s
        return sampler.last_tick + sampler.crowding.stretched(tick_s, now) * (0.75 + self._jitter / 2)

    def _window_s(self) -> float:
        age = perf_counter() - self._paced_since
        return max(_window_s(age), 4 * min(self._tick_s, _needed_tick_s(age)))
