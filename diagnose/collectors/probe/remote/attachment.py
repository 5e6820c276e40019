"""One watcher's stay in one process: a listener of its probe, a handler on its servers, and a lease that ends both."""

from __future__ import annotations

import asyncio
import os
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

from ..clock import unix_time
from ..core import RunningProbe, current, start_with, stop
from ..machine import host_name
from ..output.listeners import Listener
from ..output.sinks import Sink

_LONGEST_STEP_S = 2.0
_ATTACH_HEAD_START_S = 20.0
"""A job that is attached to will not end in a second, so it needs none of the close sampling of a young one."""


class Lease:
    """Calls `expire` unless it is renewed. Time in which the event loop is stuck hardly counts: nobody could renew."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self._seconds = self._left = seconds
        self._expire = expire
        self._wait()

    def renew(self) -> None:
        self._left = self._seconds

    def cancel(self) -> None:
        self._timer.cancel()

    def _wait(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(1.0, self._check, time.monotonic())

    def _check(self, since: float) -> None:
        self._left -= min(time.monotonic() - since, _LONGEST_STEP_S)
        if self._left > 0:
            self._wait()
        else:
            self._expire()


class Resender:
    """Keeps the last reply until the next request shows that it arrived."""

    def __init__(self) -> None:
        self._number = 0
        self._kept: list[Any] = []

    def reply(self, received: int, news: list[Any]) -> dict[str, Any]:
        self._kept = news if received == self._number else self._kept + news
        self._number += 1
        return {"number": self._number, "news": self._kept, "time": unix_time()}


def clock_offset(asked: float, theirs: float, answered: float) -> float:
    """What to add to their clock. Most clocks are set right, and a slow reply is no proof that one is not."""
    return 0.0 if asked <= theirs <= answered else (asked + answered) / 2 - theirs


class _ListenersOnly(Sink):
    is_opening = True

    def write(self, line: bytes) -> bool:
        return self.is_opening


class Attachment:
    """Listens to this process's probe, and starts one if there is none."""

    def __init__(self, orders: dict[str, Any]) -> None:
        self.stream = f"{host_name()}-{os.getpid()}-{time.time_ns():x}"
        self.listener = Listener(orders["op"])
        self._chunks = 0
        self._probe: RunningProbe | None = None
        probe, sink = current(), _ListenersOnly()
        if orders["spool"] is None:
            sink.head_start_s = _ATTACH_HEAD_START_S
        is_driver = [host_name(), os.getpid()] == orders["driver"]
        if is_driver or (probe is not None and orders["spool"] and probe.folder == orders["spool"]):
            return  # This watcher reads the process's records from its own folder.
        if probe is not None and probe.has_listener(self.listener.watcher):
            return  # A worker in its scheduler's process.
        try:
            self._probe = probe or start_with(sink)
            if self._probe is not None:
                self._probe.add_listener(self.listener)
        except BaseException:
            if probe is None:
                stop()
            raise
        finally:
            sink.is_opening = False

    @property
    def is_broken(self) -> bool:
        return self._probe is not None and (self.listener.overflowed or not self._probe.active)

    def flush(self) -> None:
        if self._probe is not None:
            self._probe.guard("last sample", self._probe.sample, True)

    def take(self) -> list[tuple[int, bytes]]:
        """A numbered chunk of records, if there are any. Chunks may reach `diagnose` twice or out of order."""
        data = self.listener.take()
        self._chunks += bool(data)
        return [(self._chunks, zlib.compress(data, 1))] if data else []

    def end(self) -> None:
        probe, self._probe = self._probe, None
        if probe is not None:
            probe.remove_listener(self.listener)
        if current() is None:
            stop()
        for name in list(sys.modules):
            if name.startswith("_diagnose_shipped_"):  # A probe that stays holds its own modules.
                del sys.modules[name]
