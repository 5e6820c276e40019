"""Finds the functions whose loops hold the time, and reads their numbers at intervals.

It knows nothing of a loop's meaning: the source goes along, and is analyzed outside the job.
"""

from __future__ import annotations

import os
import sys
import time
from types import CodeType

from ..clock import unix_time
from ..context import Probe
from ..inspection.objects import loaded_numpy
from ..inspection.places import PACKAGE, USER, Code, short_name
from ..inspection.snapshot import Frame
from ..loop_records import Array, Context, Function, Left, Penalty, Reading, Record, Summary
from .allowance import Allowance
from .arrays import subnormal_penalty
from .jumps import loop_lines, outermost_for_lines
from .variables import Path, Values, Variables

MAIN_SHARE, OTHER_SHARE = 0.01, 0.004
"""Of one core. The first pays for readings of the user's loops and the outermost; the second for those of the loops
inside, and for finding variables. With one allowance for all, a main loop would go unread for long stretches."""
_DISCOVERIES = (0, 1, 7)
"""Variables appear as the first iterations go by, so they are looked for at these readings, and at every fiftieth."""
_HOT_S, _WINDOW_S = 0.08, 1.5
"""A library's loop is watched once it holds this long within such a window. The user's are watched at once."""
_FULL_RATE_READINGS = 400
"""After these the interval grows with the time in the loop, so the data grow with the logarithm of time."""
_CLOSE_READINGS, _MAX_CLOSE_LOOKS = 120, 500
"""The first readings of a loop come at the sampler's full rate, or a short job would end unseen."""
_STILL_SAMPLES = 8
"""A thread that did not run in so many is parked, or its loop is slow enough for the usual rate."""
_MAX_WATCHED, _MAX_STREAMS, _MAX_DEPTH, _MAX_SOURCE_BYTES = 200, 500, 200, 500_000
_UNWATCHED = -1
_MACHINERY = ("tlz/", "tqdm/", "_pytest/", "pluggy/", "IPython/", "ipykernel/", "coverage/", "diagnose/")


class _Function:
    """A function with a loop."""

    def __init__(self, known: Code, code: CodeType, lines: frozenset[int]) -> None:
        self.file, self.name, self.user = known.file, known.name, known.owner == USER
        self.lines = lines
        self.headers = outermost_for_lines(code) if self.user else frozenset()
        self.variables = Variables(code)
        self.number = _UNWATCHED
        self.is_introduced = False
        self.window_start = self.window_s = self.seconds = 0.0
        self.readings = 0
        self.has_floats = False

    def may_converge(self) -> bool:
        """Only such a loop needs many readings. One over text or whole numbers has no residual to follow."""
        return self.has_floats or self.readings <= _DISCOVERIES[-1]


class _Stream:
    """The readings of one function in one thread. Each holds only what changed since the one before."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.unreported_s = 0.0
        self.values: dict[Path, Summary] = {}
        self.context: Context | None = None
        self.is_read = False
        """Since the thread last entered the loop."""
        self.still_samples = 0


class LoopReader:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._streams: dict[tuple[int, _Function], _Stream] = {}
        self._stream_count = self._watched = 0
        self._records: list[Record] = []
        self._files_sent: set[str] = set()
        self._main, self._other = Allowance(MAIN_SHARE), Allowance(OTHER_SHARE)
        self._seen_now: set[_Stream] = set()
        self._seen_before: set[_Stream] = set()
        self._found_new_loop, self._close_looks = False, 0
        self._has_read = self._saw_subnormals = self._sent_penalty = False

    def sample(self, thread_id: int, stack: list[Frame], elapsed_s: float, is_waiting: bool, has_run: bool) -> bool:
        """Returns whether the thread is inside a loop. `is_waiting`: for workers, in a call of the engine's."""
        seen, looping = set(), self._looping(stack)
        collector = self._collector_depth(stack, looping) if is_waiting else -1
        for nesting, (depth, function) in enumerate(reversed(looping)):
            if function not in seen and self._is_watched(function, elapsed_s):
                seen.add(function)  # Of a recursion, only the outermost call.
                stream = self._stream(thread_id, function)
                stream.unreported_s += elapsed_s
                stream.still_samples = 0 if has_run else stream.still_samples + 1
                function.seconds += elapsed_s
                self._seen_now.add(stream)
                allowance = self._main if function.user or not nesting else self._other
                if stream.unreported_s * _FULL_RATE_READINGS >= function.seconds and allowance.has_time_left():
                    self._discover(function, thread_id)
                    with allowance:
                        is_read = self._read(function, stream, thread_id, stack[depth:], nesting)
                    if depth > collector and function.may_converge() and stream.still_samples < _STILL_SAMPLES:
                        self._found_new_loop |= function.readings <= _CLOSE_READINGS
                        self._has_read |= is_read
        return bool(looping)

    def end_tick(self) -> None:
        """Notes which loops were left. How far a call can have got after its last reading depends on that."""
        for stream in self._seen_before - self._seen_now:
            if stream.is_read:
                stream.is_read = False
                self._records.append(Left(stream.number, unix_time()))
        self._seen_before, self._seen_now = self._seen_now, set()

    def wants_close_look(self) -> bool:
        wanted, self._found_new_loop = self._found_new_loop, False
        self._close_looks += wanted
        return wanted and self._close_looks <= _MAX_CLOSE_LOOKS

    def has_read(self) -> bool:
        """A loop that may converge, since the last call."""
        answer, self._has_read = self._has_read, False
        return answer

    def drain(self) -> list[Record]:
        records, self._records = self._records, []
        for record in records:
            if isinstance(record, Function) and record.file not in self._files_sent:
                self._files_sent.add(record.file)
                record.source = _source(record.file)
        if self._saw_subnormals and not self._sent_penalty and loaded_numpy() is not None:
            self._sent_penalty = True
            records.append(Penalty(subnormal_penalty(loaded_numpy())))
        return records

    def _looping(self, stack: list[Frame]) -> list[tuple[int, _Function]]:
        """The functions that stand inside a loop, each with its depth."""
        looping: list[tuple[int, _Function]] = []
        for depth, (reference, offset) in enumerate(stack[:_MAX_DEPTH]):
            code = self._probe.places.code(reference)
            if code.loop_reader is not self:
                code.loop_reader, code.loops = self, _function_with_loops(code)
            if code.loops is not None:
                if code.place(offset)[1] in code.loops.lines:
                    looping.append((depth, code.loops))
            elif code.name == "_find_and_load":
                looping = [entry for entry in looping if entry[1].user]  # Libraries loop while they are imported.
        return looping

    def _collector_depth(self, stack: list[Frame], looping: list[tuple[int, _Function]]) -> int:
        """Of a loop like `for result in pool.imap(...)` that awaits its next item, or -1: it cannot converge."""
        for depth, function in looping:
            if function.user:
                reference, offset = stack[depth]
                return depth if self._probe.places.code(reference).place(offset)[1] in function.headers else -1
        return -1

    def _is_watched(self, function: _Function, elapsed_s: float) -> bool:
        if function.number != _UNWATCHED:
            return True
        now = time.perf_counter()
        if now - function.window_start > _WINDOW_S:
            function.window_start, function.window_s = now, 0.0
        function.window_s += elapsed_s
        eager = function.user and self._watched < _MAX_WATCHED // 2
        if self._watched >= _MAX_WATCHED or not (eager or function.window_s >= _HOT_S):
            return False
        function.number = self._watched
        self._watched += 1
        return True

    def _stream(self, thread_id: int, function: _Function) -> _Stream:
        key = thread_id, function
        if key not in self._streams:
            if len(self._streams) >= _MAX_STREAMS:
                del self._streams[next(iter(self._streams))]
            self._streams[key] = _Stream(self._stream_count)
            self._stream_count += 1
        return self._streams[key]

    def _discover(self, function: _Function, thread_id: int) -> None:
        is_due = function.readings in _DISCOVERIES or (function.readings % 50 == 0 and self._other.has_time_left())
        if is_due and function.variables.can_be_read():
            with self._other:
                function.variables.discover(thread_id)

    def _read(self, function: _Function, stream: _Stream, thread_id: int, stack: list[Frame], nesting: int) -> bool:
        """`stack` begins at the function's own frame. False if the thread has just moved on."""
        reading = None
        if function.variables.can_be_read():
            reading = function.variables.read(thread_id, stream.values)
            if reading is None:
                return False
        function.readings += 1
        if not function.is_introduced:
            self._introduce(function, reading)
        places = self._probe.places
        record = Reading(
            function=function.number,
            stream=stream.number,
            frame=reading.frame_id if reading else 0,
            line=reading.line if reading and reading.line else places.code(stack[0][0]).place(stack[0][1])[1],
            time=unix_time(),
            cpu_s=time.process_time(),
            seconds=stream.unreported_s,
            values=self._changes(stream, reading) if reading else None,
        )
        stream.unreported_s = 0.0
        stream.is_read = True
        function.has_floats |= any(map(_is_float_or_array, (record.values or {}).values()))
        caller = places.user_place_in(stack[1:])
        context = Context(caller, self._probe.task_name_of(thread_id), nesting)
        if context != stream.context:
            record.context = stream.context = context
        self._records.append(record)
        return True

    def _introduce(self, function: _Function, reading: Values | None) -> None:
        function.is_introduced = True
        file = function.file
        # cloudpickle drops the file from the code of a function that it sends by value, but not from its globals.
        if file == "<dynamic-code>" and reading and reading.home:
            file = reading.home
        self._records.append(Function(function.number, file, function.name, function.user))

    def _changes(self, stream: _Stream, reading: Values) -> dict[str, Summary]:
        changes = {}
        for path, now in reading.values.items():
            if now != stream.values.get(path):
                changes[".".join(path)] = stream.values[path] = now
                if isinstance(now, Array) and now.subnormal:
                    self._saw_subnormals = True
        return changes


def _is_float_or_array(summary: Summary) -> bool:
    return summary is not None and not isinstance(summary, int)


def _function_with_loops(known: Code) -> _Function | None:
    code = known.reference()
    is_library = known.owner == PACKAGE and not short_name(known.file).startswith(_MACHINERY)
    is_comprehension = known.name.startswith("<") and known.name != "<module>"
    if code is None or is_comprehension or not (known.owner == USER or is_library):
        return None
    lines = loop_lines(code)
    return _Function(known, code, lines) if lines else None


def _source(file: str) -> str | None:
    try:
        if os.access(file, os.F_OK):
            with open(file, "rb") as source:
                return source.read(_MAX_SOURCE_BYTES).decode("utf-8", "replace").removeprefix("\ufeff")
        return "".join(sys.modules["linecache"].cache[file][2])  # A notebook's cell.
    except (OSError, LookupError, TypeError, ValueError):
        return None
