"""A lane's running totals in shared memory, so that what it did since the last flush outlives a kill."""

from __future__ import annotations

from _struct import Struct  # type: ignore[import-not-found, unused-ignore]
from collections.abc import Callable
from time import thread_time
from typing import Any

from ..output.sinks import TALLY_BYTES
from .accounts import Account

FIGURES = Struct("<15d")
"""Clock, tasks ended, items, their seconds, CPU time, start and end of the last task and of the longest that no window
has told of, and seconds in six phases. The rest of the memory holds the last task's name."""
_STEP_S = 0.001


class Tally:
    __slots__ = ("_longest", "_open", "cells", "cpu", "cpu_read", "memory", "name")

    def __init__(self, open_memory: Callable[[], Any]) -> None:
        self._open = open_memory
        self._longest = (0.0, 0.0)
        self.memory: Any = None
        self.cells: Any = None
        """For a streak, which keeps only the clock and the count up to date."""
        self.name = ""
        self.cpu = self.cpu_read = 0.0

    def keep_up(self, account: Account) -> None:
        """For a run of tiny tasks: the clock and the count at each, and the rest once in a while."""
        if account.since - self.cpu_read < _STEP_S and account.last_ended[0] == self.name and self.cells:
            self.cells[0], self.cells[1] = account.since, account.tasks
        else:
            self.store(account)

    def store(self, account: Account) -> None:
        if self.memory is None:  # Opened late, since a process that is one task needs none.
            self.memory = self._open() or bytearray(TALLY_BYTES)
            self.cells = memoryview(self.memory).cast("d")
        now = account.since
        name, start, end, _, _ = account.last_ended
        if name != self.name:
            self.name = name
            room = TALLY_BYTES - FIGURES.size
            self.memory[FIGURES.size :] = name.encode("utf-8", "replace")[:room].ljust(room, b"\0")
        if now - self.cpu_read >= _STEP_S:  # The CPU clock is a system call.
            self.cpu_read = now
            self.cpu = thread_time()
        longest = self._longest
        if end - start > longest[1] - longest[0] or longest[1] <= account.told_until:
            longest = self._longest = (start, end)
        totals = (account.tasks, account.calls, account.task_s, self.cpu)
        FIGURES.pack_into(self.memory, 0, now, *totals, start, end, *longest, *account.spent)
