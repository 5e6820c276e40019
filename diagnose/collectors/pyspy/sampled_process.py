"""One process that is watched from outside: its clocks over time, joined with its stacks as they arrive."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, field

from diagnose.collectors.probe import wire
from diagnose.collectors.pyspy import stacks
from diagnose.collectors.pyspy.py_spy import ThreadStacks
from diagnose.collectors.pyspy.windows import StackNumbers, cpu_weight, thread_window
from diagnose.collectors.system.thread_clocks import Clock
from diagnose.recording.model import ProcessRole, ThreadRole

_SERVICE_THREADS = ("Dask-Offload", "asyncio_", "Dask-Actor", "Dask-Callback", "TCP-Executor")
_ROLES: dict[str | None, ProcessRole] = {"child": "worker", "manager": "manager", "helper": "helper"}


class CpuReading(NamedTuple):
    time: float
    cpu_s: float
    threads: dict[int, Clock]


class _Thread(Struct):
    number: int
    name: str
    is_main: bool
    role: ThreadRole | None = None
    engine: str | None = None
    sends: bool = False


class Sent(Struct):
    """What a process's engine wrote to pipes."""

    bytes: float = 0
    writes: float = 0
    waits_at: Counter[stacks.Reading] = field(default_factory=Counter)
    """Where its main thread stood, in a call into an engine."""


class SampledProcess:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.cpu_readings: list[CpuReading] = []
        self.sent = Sent()
        self.has_stacks = False
        self._threads: dict[int, _Thread] = {}
        self._numbers = StackNumbers()
        self._kind: str | None = None
        self._told: wire.Role | None = None

    def records(self, seen: list[ThreadStacks], began: float, ended: float) -> list[wire.Record]:
        """For the readings so far. `seen` was sampled evenly from `began` to `ended`, while the process lived."""
        cpu_readings, self.cpu_readings = self.cpu_readings, self.cpu_readings[-1:]
        if len(cpu_readings) < 2 or not seen:
            self.cpu_readings = cpu_readings[-200:]
            return []
        self.has_stacks = True
        first, last = max(began, cpu_readings[0].time), min(ended, cpu_readings[-1].time)
        readings = {thread.id: [stacks.read(stack) for stack in thread.stacks] for thread in seen if thread.stacks}
        for thread in seen:
            self._learn(thread, readings.get(thread.id, []))
        windows = []
        for before, after in pairwise(cpu_readings):
            span = [min(max((look.time - first) / max(last - first, 1e-9), 0.0), 1.0) for look in (before, after)]
            windows.append(self._window(before, after, {id: _part(each, *span) for id, each in readings.items()}))
        return [*self._changed_role(), *windows]

    def _learn(self, seen: ThreadStacks, readings: list[stacks.Reading]) -> None:
        is_main = seen.id == self.pid or seen.name == "MainThread"
        thread = self._threads.setdefault(seen.id, _Thread(len(self._threads), seen.name or "thread", is_main))
        for reading in set(readings):
            thread.role, thread.engine = reading.role or thread.role, reading.engine or thread.engine
            thread.sends |= reading.role == "feeder" or reading.engine in ("multiprocessing", "futures", "joblib")
            if is_main and self._kind != "manager":
                self._kind = reading.process or self._kind
        if seen.name.startswith(_SERVICE_THREADS):
            thread.role, thread.engine = "other", None
        elif seen.name.startswith("Dask-Default"):
            thread.engine = "distributed"
        if is_main and thread.role is None:
            self.sent.waits_at.update(each for each in readings if each.purpose in ("wait", "poll"))

    def _engine_of(self, thread: _Thread) -> str | None:
        is_lane = thread.is_main and self._kind == "child" and thread.role is None
        return thread.engine or ("multiprocessing" if is_lane else None)

    def _changed_role(self) -> list[wire.Record]:
        if self._kind is None:
            return []
        role = wire.Role(_ROLES[self._kind], f"{'Worker' if self._kind == 'child' else self._kind}-{self.pid}")
        is_new, self._told = role != self._told, role
        return [role] if is_new else []

    def _window(self, before: CpuReading, after: CpuReading, readings: dict[int, list[stacks.Reading]]) -> wire.Window:
        seconds = after.time - before.time
        used = {id: clock.since(before.threads.get(id, Clock())) for id, clock in after.threads.items()}
        total_cpu = sum(clock.cpu_s for clock in used.values()) if used else max(after.cpu_s - before.cpu_s, 0.0)
        clocks = {id: used.pop(self.pid if self._threads[id].is_main else id, None) for id in readings}
        # Before Python 3.11, and without /proc, threads share what the others' clocks do not account for.
        left = Clock(*map(sum, zip(Clock(), *used.values(), strict=True))) if after.threads else Clock(total_cpu)
        weights = {id: sum(map(cpu_weight, each)) / len(each) for id, each in readings.items() if clocks[id] is None}
        threads = []
        for id, each in readings.items():
            share = weights.get(id, 0.0) / max(sum(weights.values()), 1e-9)
            clock, thread = clocks[id] or Clock(*(amount * share for amount in left)), self._threads[id]
            if thread.sends:
                self.sent.bytes += clock.written_bytes
                self.sent.writes += clock.writes
            queued = clock.run_queue_s if after.threads else None
            window = thread_window(thread.number, thread.name, each, seconds, clock.cpu_s, queued, self._numbers)
            window.role = thread.role or ("main" if thread.is_main else None)
            window.engine = self._engine_of(thread)
            threads.append(window)
        return wire.Window(
            start=before.time, end=after.time, cpu=total_cpu, threads=threads, **self._numbers.take_new()
        )


def _part(readings: list[stacks.Reading], start: float, end: float) -> list[stacks.Reading]:
    """Those between two shares of the whole, and at least one."""
    first = min(int(start * len(readings)), len(readings) - 1)
    return readings[first : max(int(end * len(readings)), first + 1)]
