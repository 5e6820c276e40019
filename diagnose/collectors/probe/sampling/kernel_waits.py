"""Asks Linux what threads of this process wait for. It knows the address of each wait, and the GIL has a fixed one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from time import perf_counter

from ..cpython import small_file_reader
from ..machine import thread_cpu_s

RUNNING, GIL, CORE, MUTEX, OTHER = range(5)
"""MUTEX is any lock or condition but the GIL."""

_GIL_BYTES = 224  # With its two mutexes and two conditions.
_FUTEX_CALLS = {"x86_64": b"202", "aarch64": b"98", "riscv64": b"98", "ppc64le": b"221", "s390x": b"238"}
_LONGEST_ASKING_S, _ASKING_SHARE = 0.005, 0.02  # Enough for hundreds of threads.


class KernelWaits:
    def __init__(self, gil: int) -> None:
        """`gil` is its address."""
        self._gil = gil
        self._futex = _FUTEX_CALLS.get(os.uname().machine)
        self._read: Callable[[bytes], bytes] | None = None
        self._not_before = 0.0

    def of(self, threads: Iterable[int]) -> dict[int, int]:
        """By the system's id. Some or all are missing where the kernel is slow to answer."""
        waits, began = {}, perf_counter()
        for thread in threads if began >= self._not_before else ():
            waits[thread] = self._wait_of(thread)
            # The kernel may first wait for the thread to leave its core, and we hold the GIL meanwhile.
            if (took_s := perf_counter() - began) > _LONGEST_ASKING_S:
                self._not_before = began + took_s / _ASKING_SHARE
                break
        return waits

    def _wait_of(self, thread: int) -> int:
        self._read = self._read or small_file_reader()
        used_s = thread_cpu_s(thread)
        call, *arguments = self._read(b"/proc/self/task/%d/syscall" % thread).split() or [b""]
        if call == b"running":
            return CORE if thread_cpu_s(thread) == used_s else RUNNING
        if arguments and 0 <= int(arguments[0], 16) - self._gil < _GIL_BYTES:
            return GIL
        return MUTEX if call == self._futex else OTHER
