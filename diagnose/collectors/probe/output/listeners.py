"""A further listener to a probe that is already at work. It is told all that it needs, counted from its own arrival."""

from __future__ import annotations

import os
import time
from typing import Any

from ..clock import unix_time
from ..structs import replace
from ..wire import Hello, PayloadSums, Record, SubmissionSums, TrafficSums, Window
from .sinks import to_line

MAX_UNREAD_BYTES = 16 << 20
# For each kind of entry: the fields that name it, and those that are totals.
_NAMES = {
    SubmissionSums: ("place", "api", "starts_workers"),
    PayloadSums: ("place", "by_library", "kind", "task", "label"),
}
_TOTALS: dict[type, tuple[str, ...]] = {
    SubmissionSums: ("calls", "tasks", "seconds"),
    PayloadSums: ("count", "total_bytes", "seconds"),
}


def _name_of(entry: SubmissionSums | PayloadSums) -> tuple[object, ...]:
    return tuple(getattr(entry, field) for field in _NAMES[type(entry)])


class Listener:
    def __init__(self, watcher: str) -> None:
        self.watcher = watcher
        self.overflowed = False
        self._lines: list[bytes] = []
        self._unread = 0
        self._before: dict[tuple[object, ...], SubmissionSums | PayloadSums] = {}
        self._own_cpu = 0.0

    def greet(self, hello: Hello, so_far: Window) -> None:
        """Called between two windows. `so_far` holds all totals and definitions up to the last one's end."""
        self._own_cpu = so_far.own_cpu
        self._before = {_name_of(entry): entry for entry in so_far.submissions}
        self._before.update({_name_of(entry): entry for entry in so_far.payloads})
        then = unix_time() - (time.perf_counter() - so_far.end)
        self.note(replace(hello, parent=os.getppid(), time=then, clock=so_far.end, age=0.0, late=True))
        self.note(replace(so_far, own_cpu=0.0, submissions=[], payloads=[]))

    def note(self, record: Record) -> None:
        if isinstance(record, TrafficSums):
            submissions = list(map(self._since_arrival, record.submissions))
            record = replace(record, submissions=submissions, payloads=list(map(self._since_arrival, record.payloads)))
        if isinstance(record, Window):
            record.own_cpu = max(record.own_cpu - self._own_cpu, 0.0)
        line = to_line(record)
        self._unread += len(line)
        self.overflowed |= self._unread > MAX_UNREAD_BYTES
        if not self.overflowed:
            self._lines.append(line)

    def take(self) -> bytes:
        count, self._unread = len(self._lines), 0
        data = b"".join(self._lines[:count])
        del self._lines[:count]
        return data

    def _since_arrival(self, entry: Any) -> Any:
        before = self._before.get(_name_of(entry))
        if before is None:
            return entry
        totals = {field: max(getattr(entry, field) - getattr(before, field), 0) for field in _TOTALS[type(entry)]}
        return replace(entry, **totals)
