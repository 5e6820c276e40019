"""An event loop that the job's own code runs: what it hands to executors, and how much else waits its turn."""

from __future__ import annotations

from _operator import attrgetter
from itertools import chain
from os import getpid
from types import ModuleType
from typing import Any

from ..context import Probe
from ..wire import Window
from ._wrappers import Function, name_of, submitting
from .concurrent.chores import is_chore_function

_DASKS_EXECUTOR = "distributed.threadpoolexecutor"
_NAME_LOOKUPS = ("getaddrinfo", "getnameinfo")
# Callbacks that could run now, timers, and sockets or pipes that are watched.
_PENDING = attrgetter("_ready", "_scheduled", "_selector._fd_to_key")
_CANCELLED = attrgetter("_timer_cancelled_count")


class PendingWork:
    """A loop is held only while its `run_forever` runs, which holds it too."""

    def __init__(self) -> None:
        self.loops: list[Any] = []
        self.pid = 0
        self._integral = 0.0

    def tick(self, elapsed: float) -> None:
        if self.loops and self.pid == getpid():
            # One call into C, so that this thread holds nothing of the job's when the GIL changes hands.
            counts = list(map(len, chain.from_iterable(map(_PENDING, self.loops))))
            timers = sum(counts[1::3]) - sum(map(_CANCELLED, self.loops))
            # Each loop also watches a pipe of its own.
            watched = sum(counts[2::3]) - len(counts) // 3
            # A socket with a timeout is one wait.
            self._integral += (sum(counts[::3]) + max(timers, watched, 0)) * elapsed

    def add_to(self, window: Window) -> None:
        if self._integral and self.pid == getpid():
            window.gauges = {**window.gauges, "loop_pending": self._integral}
        self._integral = 0.0


def hook_loop(probe: Probe, module: ModuleType) -> None:
    pending = PendingWork()
    submit = submitting(probe, "run_in_executor", lambda args, kwargs: ((name_of(args[2], args[3:])[0],), 1))

    def is_the_jobs(loop: Any) -> bool:
        """Dask's loops have none of the user's lines above them."""
        place = probe.traffic.caller()[0]
        return bool(place and place[3]) and type(loop).__module__ == "asyncio.unix_events"

    def run_forever(run: Function, loop: Any) -> Any:
        if not probe.guard("event loop", is_the_jobs, loop):
            return run(loop)
        if pending.pid != getpid():
            pending.pid, pending.loops = getpid(), []
        loops = pending.loops
        loops.append(loop)
        try:
            return run(loop)
        finally:
            loops.remove(loop)

    def is_a_task(function: Any) -> bool:
        """And not a chore of asyncio's own, or of a library's."""
        if is_chore_function(function):  # A scheduler has one for every graph, which needs no look at the stack.
            return False
        place, by_library = probe.traffic.caller()
        return place is not None and not by_library and name_of(function)[0] not in _NAME_LOOKUPS

    def run_in_executor(run: Function, loop: Any, executor: Any, function: Any, /, *args: Any) -> Any:
        # A Dask worker comes here for every task, and its own hooks follow those.
        if type(executor).__module__ == _DASKS_EXECUTOR or not probe.guard("event loop", is_a_task, function):
            return run(loop, executor, function, *args)
        probe.traffic.uses_loop_executor |= executor is None
        return submit(run, loop, executor, function, *args)

    probe.patches.wrap(module.BaseEventLoop, "run_forever", run_forever)
    probe.patches.wrap(module.BaseEventLoop, "run_in_executor", run_in_executor)
    probe.watchers.append(pending)


HOOKS = {"asyncio.base_events": hook_loop}
