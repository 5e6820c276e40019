"""Samples the stacks of the job's running threads from outside, at a rate that costs next to nothing.

The probe's thread sees a stack only where the GIL changes hands, which is after the line that spent the time.
"""

import contextlib
import random
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.assembly.totals.outside import OutsideSample
from diagnose.collectors.outside.interpreter import Code, Interpreter, TornRead
from diagnose.collectors.outside.layouts import layout_of
from diagnose.collectors.probe.inspection.places import MAX_DEPTH, PROBE, ROOT, USER, short_name
from diagnose.collectors.probe.inspection.positions import purpose_of
from diagnose.collectors.probe.machine import has_proc, read_small, usable_cores
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.collectors.system.switches import is_disabled
from diagnose.recording.place import Place

_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.05, 0.2
_STEPS_PER_AGE = 45  # The probe's windows grow with a process's age too, and each needs a sample or two.
_RELAXED_STEPS = 2  # While only an engine's code runs, or none, there is no line to blame.
_BUDGET_PER_CORE = 0.0015
_YOUNG_BUDGET_S, _MOST_YOUNG_BUDGET = 0.02, 0.015  # Over the age: a job of a few seconds needs its samples sooner.
_ATTEMPTS = 4  # Quick calls tear the most reads, and would be undercounted if one attempt were all.
_IDLE_CORES = 0.04  # The probe's own thread can use this much.
_UNEXPLAINED_CORES = 0.2
_ONE_CORE = 1.2
_THREADS_OF_A_PLAIN_PROCESS = 2  # The job's and the probe's.
_LATELY = 10  # Looks.
_LATELY_S = 1.0
_MOST_PROCESSES = 500  # Each takes a file descriptor, and 1,024 is a common limit.


class OutsideSampler:
    def __init__(self, assembler: Assembler, spool: Path, read_spool: Callable[[], None]) -> None:
        self._assembler, self._spool, self._read_spool = assembler, spool, read_spool
        self._spool_changed_at = 0
        self._streams_seen = 0
        self._processes: list[_Process] = []
        self._budget = min(_BUDGET_PER_CORE * usable_cores()[0], 0.5)
        self._cost_s = 0.0
        self._poll = Poll("sampling stacks from outside", self._sample, _SHORTEST_STEP_S)

    def join(self, poller: Poller) -> None:
        # It needs the same rights as py-spy, so the same switch turns it off.
        if has_proc() and not is_disabled("py-spy"):
            finding = Poll(
                "finding the job's stacks", self._find_new_processes, every_s=0.1, longest_s=0.2, budget=0.02
            )
            poller.polls += [finding, self._poll]

    def close(self) -> None:
        while self._processes:
            self._processes.pop().interpreter.close()

    def _sample(self) -> None:
        now, began = time.time() - self._assembler.started_at, time.thread_time()
        for process in list(self._processes):
            if process.stream.process.ended is None:
                process.sample(now)
            else:
                self._processes.remove(process)
                process.interpreter.close()
        self._cost_s += (time.thread_time() - began - self._cost_s) / 4
        age = now - max((process.stream.process.start for process in self._processes), default=0.0)
        is_relaxed = all(now - process.user_code_at > _LATELY_S for process in self._processes)
        # Irregular, so as not to lock on to a job's rhythm.
        self._poll.every_s = self._step_s(age, now, is_relaxed) * random.uniform(0.75, 1.25)

    def _step_s(self, youngest_age: float, job_age: float, is_relaxed: bool) -> float:
        """By the cost of the latest looks alone: a costly start must not leave the work after it unseen."""
        budget = max(self._budget, min(_YOUNG_BUDGET_S / max(job_age, 1.0), _MOST_YOUNG_BUDGET))
        wanted_s = min(max(youngest_age / _STEPS_PER_AGE, _SHORTEST_STEP_S), _LONGEST_STEP_S)
        return max(wanted_s * _RELAXED_STEPS if is_relaxed else wanted_s, self._cost_s / budget)

    def _find_new_processes(self) -> None:
        """Each probe begins a file in the spool with the addresses that we need."""
        with contextlib.suppress(OSError):
            changed_at = self._spool.stat().st_mtime_ns
            if changed_at != self._spool_changed_at:
                self._spool_changed_at = changed_at
                self._read_spool()
        if len(self._assembler.streams) > self._streams_seen:
            new = list(self._assembler.streams.values())[self._streams_seen :]
            self._streams_seen += len(new)
            for stream in new:
                self._open(stream)

    def _open(self, stream: Stream) -> None:
        hello, process = stream.hello, stream.process
        layout = layout_of(hello.python)
        is_here = process.host is None and process.ended is None
        if layout and hello.addresses and is_here and not hello.helper and len(self._processes) < _MOST_PROCESSES:
            # Without the rights, the probe's own samples stand, and the report says how exact they are.
            with contextlib.suppress(OSError):
                interpreter = Interpreter(hello.pid, layout, hello.addresses)
                self._processes.append(_Process(stream, interpreter, hello.addresses.stdlib))


class _Process:
    def __init__(self, stream: Stream, interpreter: Interpreter, stdlib: str) -> None:
        self.stream, self.interpreter = stream, interpreter
        self.user_code_at = stream.process.start
        """When a look last found it running the user's code. A new process is about to."""
        self._stdlib = stdlib
        self._threads: dict[int, int] = {}
        self._last_run: dict[int, int] = {}
        """For each thread that ran of late, the look that last found it running."""
        self._looks = 0
        self._holder: int | None = None
        """Of the GIL at this look, where the threads take turns on one core."""
        self._cpu_s, self._looked_at = 0.0, stream.process.start

    def sample(self, now: float) -> None:
        """Most threads only ever wait. They get a look when the process uses more CPU than the others explain."""
        cores = self._cores_used(now)
        if cores < _IDLE_CORES:
            return
        self._looks += 1
        self._last_run = {thread: look for thread, look in self._last_run.items() if self._looks - look < _LATELY}
        self._holder = self._holder_of_gil() if cores < _ONE_CORE else None
        if self._holder and self._holder in self.stream.service_threads:
            return  # It has no line to blame, and no other thread has its turn.
        running = self._sample_running(now, list({*self._last_run, self._holder or 0}))
        if cores > len(running) + _UNEXPLAINED_CORES or self._looks % _LATELY == 1:
            with contextlib.suppress(TornRead):
                self._threads = self.interpreter.threads()
            self._sample_running(now, [thread for thread in self._threads if thread not in self._last_run])

    def _holder_of_gil(self) -> int | None:
        with contextlib.suppress(TornRead):
            holder = self.interpreter.gil_holder() if len(self._threads) > _THREADS_OF_A_PLAIN_PROCESS else None
            return next((thread for thread, state in self._threads.items() if state == holder), None)
        return None

    def _cores_used(self, now: float) -> float:
        try:
            cpu_s = time.clock_gettime(~self.stream.hello.pid << 3 | 2)  # Linux's id of a process's CPU clock.
        except OSError:
            return 0.0
        cores = (cpu_s - self._cpu_s) / max(now - self._looked_at, 1e-3)
        self._cpu_s, self._looked_at = cpu_s, now
        return cores

    def _sample_running(self, now: float, threads: list[int]) -> list[int]:
        running = []
        for thread in threads:
            if thread in self._threads and self._is_running(thread):
                # A waiter that a hand-over of the GIL has woken can stand in line for long, and then counts as running.
                has_turn = self._holder in (None, thread)
                # The stacks of an engine's own threads are deep, and hold no line to blame.
                if has_turn and thread not in self.stream.service_threads:
                    self._take_stack(now, thread, self._threads[thread])
                self._last_run[thread] = self._looks
                running.append(thread)
        return running

    def _is_running(self, thread: int) -> bool:
        stat = read_small(f"/proc/{self.stream.hello.pid}/task/{thread}/stat")
        return stat.rpartition(") ")[2].startswith("R")

    def _take_stack(self, now: float, thread: int, state: int) -> None:
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(TornRead):
                frames = self.interpreter.stack(state)
                places = _computing_at(tuple(frame[:2] for frame in frames), self._stdlib)
                self.stream.outside.add(OutsideSample(now, thread, places, self.interpreter.instruction(frames[0])))
                if any(place.user for place in places):
                    self.user_code_at = now
                return


@lru_cache(maxsize=4096)
def _computing_at(frames: tuple[tuple[Code, int], ...], stdlib: str) -> tuple[Place, ...]:
    """The places that the probe would keep, outermost first. Empty for importing, pickling and waiting."""
    if frames[0][0].owner == PROBE:
        return ()
    kept: list[tuple[Code, int]] = []
    for code, offset in frames:
        if code.owner == ROOT:
            break
        if code.owner != PROBE and len(kept) < MAX_DEPTH * (2 if code.owner == USER else 1):
            kept.append((code, offset))
    if purpose_of((short_name(code.file, stdlib), 0, code.name, code.owner == USER) for code, _ in kept):
        return ()
    return tuple(Place(code.file, code.line_at(at), code.name, code.owner == USER) for code, at in reversed(kept))
