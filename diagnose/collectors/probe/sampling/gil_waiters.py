"""Which threads wait for the GIL, although they stand in a read, a sleep or a wait for a lock.

Such a call returns only once its thread has the GIL again, so the stack cannot tell whether it is over. Linux can.
Elsewhere only a part of that wait can be inferred.
"""

from __future__ import annotations

from ..accounting.accounts import Account
from .kernel_waits import CORE, GIL, KernelWaits

_WAKING_S = 0.00025  # A sampler that was no later than this has found the GIL free, so nobody waited for it.
_CONTESTED_SHARE = 0.25  # Of the time since the last sample, used by the other threads.
_NEARLY_ONE_CORE, _ONE_CORE = 0.9, 1.2  # Waking and system calls add a little.
_OFTEN = 0.4  # Threads that only copy files have a waiter in 5% of the samples, and two that take turns in 60%.
_FULL_TICKS = 3  # In a row. Compiled code that runs freely can use one core by chance.
_SURELY_WAITING = 2  # The thread that has just let go of the GIL, and the one that takes it at once.


class GilWaiters:
    def __init__(self, kernel: KernelWaits | None) -> None:
        self._kernel = kernel
        self._full_ticks = 0
        self._share_with_waiters = 0.0
        """Of the latest samples."""

    def seen_among(self, cpu_of: dict[Account, float | None], elapsed: float, late_s: float) -> set[int]:
        """By the system's id. Ask early in a sample: calls that end during it wait only because of us.

        `late_s` is how long the sampler itself has waited for this sample.
        """
        if self._kernel is None or len(cpu_of) < 2:
            return set()
        # A wait for the GIL wakes every few milliseconds, so a thread that has not run is in none.
        used = {each.native_id: cpu for each, cpu in cpu_of.items() if each.native_id and cpu and each.is_the_jobs()}
        cpu_s = sum(used.values())
        contested = [thread for thread, own_s in used.items() if cpu_s - own_s > _CONTESTED_SHARE * elapsed]
        waits = self._kernel.of(contested) if late_s >= _WAKING_S else {}
        waiting = {thread for thread, wait in waits.items() if wait == GIL}
        queued = {thread for thread, wait in waits.items() if wait == CORE}
        self._share_with_waiters += (bool(waiting) - self._share_with_waiters) / 4
        # Each hand-over of the GIL wakes a waiter, which then often stands in line behind the new holder.
        take_turns = self._share_with_waiters > _OFTEN and cpu_s < _ONE_CORE * elapsed
        return waiting | queued if take_turns else waiting

    def inferred_among(self, accounts: list[Account], cpu_s: float, elapsed: float, late_s: float) -> list[Account]:
        """Where the kernel cannot be asked: a GIL that is never free has threads waiting for it."""
        is_full = late_s >= _WAKING_S and _NEARLY_ONE_CORE * elapsed < cpu_s < _ONE_CORE * elapsed
        self._full_ticks = self._full_ticks + 1 if is_full and self._kernel is None else 0
        lanes = [each for each in accounts if each.task is not None] if self._full_ticks >= _FULL_TICKS else []
        in_calls = [each for each in lanes if each.meter.stands_in_io()]
        wanted = _SURELY_WAITING - (len(lanes) - len(in_calls))
        if len(lanes) < 2 or not in_calls or wanted <= 0:
            return []
        first = self._full_ticks % len(in_calls)  # Nothing tells which, so they take turns.
        return [*in_calls[first:], *in_calls[:first]][:wanted]
