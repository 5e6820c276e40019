"""A further listener to a probe that is already at work. It is told all that it needs, counted from its own arrival."""

from __future__ import annotations

import os
import time

from ..clock import unix_time
from .sinks import to_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_UNREAD_BYTES = 16 << 20
# For each kind of entry: how many leading fields name it, and which fields are totals.
_TOTALS = {"submissions": (3, (3, 4, 5)), "payloads": (5, (5, 6, 8))}


def _name_of(entry: list[Any], fields: int) -> str:
    return repr(entry[:fields])


class Listener:
    def __init__(self, watcher: str) -> None:
        self.watcher = watcher
        self.overflowed = False
        self._lines: list[bytes] = []
        self._unread = 0
        self._before: dict[str, list[Any]] = {}
        self._own_cpu = 0.0

    def greet(
        self, hello: dict[str, Any], now: float, own_cpu: float, totals: dict[str, Any], known: dict[str, Any]
    ) -> None:
        """Called between two windows."""
        self._own_cpu = own_cpu
        self._before = {_name_of(entry, _TOTALS[kind][0]): entry for kind in _TOTALS for entry in totals[kind]}
        then = unix_time() - (time.perf_counter() - now)
        hello = {**hello, "parent": os.getppid(), "time": then, "clock": now, "age": 0.0, "late": True}
        self.note({"kind": "hello", "facts": hello})
        known = {"task_sites": totals["task_sites"], **known}
        self.note({"kind": "window", "start": now, "end": now, **known})

    def write(self, record: dict[str, Any], line: bytes) -> None:
        if record["kind"] == "window" and (self._before or self._own_cpu):
            own_cpu = max(record["own_cpu"] - self._own_cpu, 0.0)
            self.note({**self._since_arrival(record), "own_cpu": own_cpu})
        elif record["kind"] == "traffic":
            self.note({**record, "facts": self._since_arrival(record["facts"])})
        else:
            self._keep(line)

    def note(self, record: dict[str, Any]) -> None:
        self._keep(to_line(record))

    def take(self) -> bytes:
        count, self._unread = len(self._lines), 0
        data = b"".join(self._lines[:count])
        del self._lines[:count]
        return data

    def _keep(self, line: bytes) -> None:
        self._unread += len(line)
        self.overflowed |= self._unread > MAX_UNREAD_BYTES
        if not self.overflowed:
            self._lines.append(line)

    def _since_arrival(self, sums: dict[str, Any]) -> dict[str, Any]:
        sums = dict(sums)
        for kind, (fields, totals) in _TOTALS.items():
            sums[kind] = [list(entry) for entry in sums.get(kind, ())]
            for entry in sums[kind]:
                before = self._before.get(_name_of(entry, fields))
                for at in totals:
                    entry[at] = max(entry[at] - before[at], 0) if before else entry[at]
        return sums
