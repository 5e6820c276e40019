"""Lets the sampler have its turn at the GIL.

A waiting thread may demand the GIL only after a whole switch interval in which nobody let go of it. Code that lets go
briefly and often (small NumPy calls) restarts that wait each time, and can keep the sampler out for seconds. So the
interval is short while at most one thread of the job is busy, which is when it has no bearing on the job.

On a Dask worker it does have one: the event loop gets the GIL more often, and takes a few percent more of the core. So
there the interval is Python's own under tasks that are known to end soon, since their ends let the sampler in.
"""

from __future__ import annotations

from sys import getswitchinterval, setswitchinterval

from ..accounting.accounts import WORK, Account

_DEFAULT_S = 0.005
_SHORT_S = 0.000217  # No job would choose this one.
_BRIEF_TASK_S = 0.3
_MANY_THREADS = 24
_OFTEN_WAKING_SHARE = 0.002  # Of a core: what it takes to return from some fifty reads or sleeps a second.
_TASKS_PER_AGE = 3  # To be shut out for one such task loses a small part of what was seen.
_SHUT_OUT_S = 0.1  # A wait for a core, or for the usual interval, is far shorter.
_MOST_NAMES = 500


def _is(interval_s: float) -> bool:
    return abs(getswitchinterval() - interval_s) < 2e-6


def is_crowded(accounts: list[Account], now: float, elapsed: float) -> bool:
    """Whether several threads have been busy since the last sample."""
    if len(accounts) < 2:
        return False
    # Brief tasks keep another thread busy with feeding them, such as a Dask worker's event loop. Their ends let us in.
    if any(each.meter.has_tiny_tasks or now - _BRIEF_TASK_S < each.last_ended[1] for each in accounts):
        return True
    # Each read or sleep of one thread ends in a wait for the GIL, which the short interval would take from the job.
    at_work = (each for each in accounts if each.phase == WORK and each.is_the_jobs() and each.role in (None, "main"))
    if sum(each.meter.tick_cpu > _OFTEN_WAKING_SHARE * elapsed for each in at_work) > 1:
        return True
    used = [each.meter.tick_cpu for each in accounts]
    # As a share of what the process used: where the cores are busy, it gets only part of one.
    return bool(sum(used) > 0.1 * elapsed and max(used) < 0.85 * sum(used))


class SwitchInterval:
    """An interval that the job chose itself is left alone."""

    def __init__(self) -> None:
        self._longest_s: dict[str, float] = {}
        """Of the Dask tasks that samples have found just ended, by name."""
        self._soon_s = 0.0
        self._is_spared = False
        """It is Python's own only for the sake of a Dask worker's event loop."""
        self._not_spared_before_s = 0.0
        self._is_in_charge = False

    def adjust(self, accounts: list[Account], crowded_ticks: int, waiting_cpu_s: float, age_s: float) -> None:
        """`crowded_ticks` in a row had several busy threads."""
        # While C code holds the GIL, a waiting thread wakes once an interval, which costs CPU time.
        is_costly = waiting_cpu_s > 0.06 + 0.003 * age_s
        # A few such ticks may be only a hand-over from thread to thread, but not between tasks that are still running.
        is_shared = crowded_ticks > 5 or (crowded_ticks > 0 and _running_tasks(accounts) > 1)
        # If many threads want the GIL at once, their waking would fill the cores.
        is_unwelcome = is_costly or is_shared or len(accounts) > _MANY_THREADS
        self._is_in_charge = True
        self._is_spared = self._can_spare(accounts, age_s) and not is_unwelcome
        if is_unwelcome or self._is_spared:
            _restore()
        else:
            _shorten()

    def note_wake(self, late_s: float, age_s: float) -> None:
        """Once shut out, the sampler keeps the short interval until the process is twice as old."""
        if self._is_spared and late_s > _SHUT_OUT_S:
            self._not_spared_before_s = 2 * age_s

    def note_task(self, name: str | None) -> None:
        """Called by a Dask worker's lane, since the sampler may not get in to see the task."""
        if self._is_spared and not self._ends_soon(name):
            self._is_spared = False
            _shorten()
            if not self._is_in_charge:  # The sampler has left, perhaps just now.
                _restore()

    def give_back(self) -> None:
        self._is_in_charge = False
        _restore()

    def _can_spare(self, accounts: list[Account], age_s: float) -> bool:
        lanes = [each for each in accounts if each.worker is not None]
        for name, start, end, _, _ in (lane.last_ended for lane in lanes):
            if name in self._longest_s or len(self._longest_s) < _MOST_NAMES:
                self._longest_s[name] = max(self._longest_s.get(name, 0.0), end - start)
        self._soon_s = age_s / _TASKS_PER_AGE
        return bool(lanes) and age_s >= self._not_spared_before_s and all(self._ends_soon(lane.task) for lane in lanes)

    def _ends_soon(self, name: str | None) -> bool:
        return name is None or self._longest_s.get(name, self._soon_s) < self._soon_s


def _running_tasks(accounts: list[Account]) -> int:
    return sum(each.task is not None and each.meter is not None and each.meter.tick_cpu > 0 for each in accounts)


def _shorten() -> None:
    if _is(_DEFAULT_S):
        setswitchinterval(_SHORT_S)


def _restore() -> None:
    if _is(_SHORT_S):
        setswitchinterval(_DEFAULT_S)
