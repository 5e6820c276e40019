"""Under `run`: a process in which one call holds the GIL for long. Its probe cannot run then, so py-spy looks."""

import time
from typing import NamedTuple

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.probe import wire
from diagnose.collectors.pyspy import py_spy, stacks
from diagnose.collectors.pyspy.windows import StackNumbers, cpu_weight, thread_window
from diagnose.recording.model import Gap

SILENT_S = 3.0
_LOOKS_A_POLL = 4
_COMPUTING = 0.05
_BEYOND_THE_PROBES_NUMBERS = 10**6


class _Dump(NamedTuple):
    time: float
    threads: list[py_spy.ThreadStacks]
    error: str | None = None


class StuckWatcher:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self._dumps: dict[Stream, _Dump] = {}

    def poll(self) -> None:
        """Right after the probes' records were read. One look a silence is enough: the stack cannot change."""
        now = time.time() - self._assembler.started_at
        stuck = [stream for stream in self._assembler.streams.values() if _is_silent(stream, now)]
        for stream in [stream for stream in stuck if not self._was_seen(stream)][:_LOOKS_A_POLL]:
            try:
                threads = py_spy.dump(stream.process.pid, "run ...")
                self._dumps[stream] = _Dump(now, threads)
            except py_spy.SpyError as error:
                self._dumps[stream] = _Dump(now, [], str(error))

    def finish(self, wall_s: float) -> None:
        """After the last records. A probe that woke up again has accounted for the time itself."""
        for stream, dump in self._dumps.items():
            if not self._was_seen(stream):
                continue
            if threads := dump.threads or _likely_holder(stream):
                stream.add(_window(stream, threads, stream.process.end(wall_s)))
            if dump.error:
                text = f"where a process was stuck in one call that kept all its threads waiting. {dump.error}"
                self._assembler.note_gap(Gap("stuck-process", text))

    def _was_seen(self, stream: Stream) -> bool:
        return stream in self._dumps and stream.heard_until < self._dumps[stream].time - 1


def _is_silent(stream: Stream, now: float) -> bool:
    process = stream.process
    is_alive = process.host is None and process.ended is None and process.last_seen > now - SILENT_S
    # Windows grow to 2 s in a long run.
    return is_alive and process.role != "helper" and now - stream.heard_until > SILENT_S + min(now / 60, 3.0)


def _likely_holder(stream: Stream) -> list[py_spy.ThreadStacks]:
    """With no stacks, the CPU time of a silent process still shows that it computes: in its task, if it has one."""
    process = stream.process
    if process.cpu_outside.total - process.cpu_inside.total < _COMPUTING * (process.last_seen - stream.heard_until):
        return []
    name = next((stream.threads[number].name for number in stream.running if number in stream.threads), "MainThread")
    return [py_spy.ThreadStacks(process.pid, process.pid, name, [()], holds_gil=True)]


def _window(stream: Stream, seen: list[py_spy.ThreadStacks], end: float) -> wire.Window:
    start, numbers = stream.heard_until, StackNumbers(_BEYOND_THE_PROBES_NUMBERS)
    seconds = max(end - start, 0.0)
    cpu_s = min(max(stream.process.cpu_outside.total - stream.process.cpu_inside.total, 0.0), seconds)
    known = {totals.name: number for number, totals in stream.threads.items() if not totals.gone}
    readings = {thread.name: stacks.read(thread.stacks[0]) for thread in seen if thread.name or thread.id == thread.pid}
    holder = next((thread.name for thread in seen if thread.holds_gil), None)
    holder = holder if holder in readings else max(readings, key=lambda name: cpu_weight(readings[name]), default=None)
    threads = []
    for name, reading in readings.items():
        number = known.get(name or "MainThread")
        if number is not None or name == holder:
            if name == holder and cpu_s > _COMPUTING * seconds:
                reading = reading._replace(instruction="bytecode")
            elif name == holder:  # Holding the GIL and using no core, it is blocked in compiled code.
                reading = reading._replace(instruction="io" if reading.instruction == "io" else "lock")
            # Code that holds the GIL and computes is off its core only for lack of one.
            queued = seconds - cpu_s if reading.instruction == "bytecode" and name == holder else None
            number = _BEYOND_THE_PROBES_NUMBERS if number is None else number
            window = thread_window(number, name, [reading], seconds, cpu_s * (name == holder), queued, numbers)
            threads.append(_as_before(stream, window, reading))
    levels = {address: wire.DaskWorkerWindow(up=seconds) for address in stream.dask_workers}
    since = start - stream.offset
    return wire.Window(
        start=since, end=since + seconds, cpu=cpu_s, threads=threads, dask_workers=levels, **numbers.take_new()
    )


def _as_before(stream: Stream, window: wire.ThreadWindow, reading: stacks.Reading) -> wire.ThreadWindow:
    """The thread keeps its part, and its task."""
    totals, task = stream.threads.get(window.id), stream.running.get(window.id)
    is_main = window.name in ("", "MainThread")
    window.role = totals.role if totals else "main" if is_main else None
    window.engine = (totals and totals.engine) or (stream.role.engine if stream.role and is_main else reading.engine)
    if window.engine == "distributed":
        owners = [address for address, worker in stream.dask_workers.items() if window.id in worker.lanes]
        window.worker = next(iter(owners or stream.dask_workers), None)
    if task is not None:
        window.running = (task.name, task.start - stream.offset, task.key)
    return window
