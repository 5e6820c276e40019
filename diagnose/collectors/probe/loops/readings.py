"""Finds the functions whose loops hold the time, and reads their numbers at intervals.

It knows nothing of a loop's meaning: the source goes along, and is analyzed outside the job.
"""

from __future__ import annotations

import os
import sys
import time

from .arrays import subnormal_penalty
from .frames import variables
from .jumps import loop_lines
from .values import find_paths, follow, loaded_numpy, summarize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .values import Path

BUDGET = 0.01
"""The share of one core that readings may take."""
_BURST_S = 0.04
_PATIENCE_S = 0.2
_TRIES = 2
_HOT_S, _WINDOW_S = 0.08, 1.5
"""A library's loop is watched once it holds this long within such a window. The user's are watched at once."""
_FULL_RATE_READINGS = 400
"""After these the interval grows with the time in the loop, so the data grow with the logarithm of time."""
_CLOSE_READINGS, _MAX_CLOSE_LOOKS = 120, 500
"""The first readings of a loop come at the sampler's full rate, or a short job would end unseen."""
_MAX_CODES, _MAX_WATCHED, _MAX_STREAMS, _MAX_DEPTH, _MAX_SOURCE_BYTES = 20_000, 200, 500, 200, 500_000
_MACHINERY = sys.stdlib_module_names | {"dask", "distributed", "joblib", "loky", "tornado", "toolz", "tlz", "tqdm"}
_MACHINERY |= {"cloudpickle", "_pytest", "pluggy", "IPython", "ipykernel", "coverage", "diagnose", "_diagnose_probe"}


class _Function:
    """A function with a loop."""

    def __init__(self, frame: FrameType, lines: frozenset[int], user: bool) -> None:
        self.code = frame.f_code
        self.file = _file_of(frame)
        self.lines = lines
        self.user = user
        self.number: int | None = None
        self.window_start = self.window_s = self.seconds = 0.0
        self.readings = 0
        self.paths: dict[Path, str] = {}


class _Stream:
    """The readings of one function in one thread. Each holds only what changed since the one before."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.unreported_s = 0.0
        self.values: dict[str, object] = {}
        self.context: object = None


class LoopReader:
    def __init__(self, probe: Any) -> None:
        self._probe = probe
        self._functions: dict[int, _Function | None] = {}
        self._codes: list[CodeType] = []  # Keeps the ids above from being used again.
        self._streams: dict[tuple[int, int], _Stream] = {}
        self._stream_count = self._watched = 0
        self._records: list[dict[str, Any]] = []
        self._files_sent: set[str] = set()
        self._credit_s, self._credited_at = _BURST_S, time.perf_counter()
        self._found_new_loop, self._close_looks = False, 0
        self._has_read = self._saw_subnormals = self._sent_penalty = False

    def sample(self, thread_id: int, top: FrameType, elapsed_s: float) -> None:
        stack, looping = self._walk(top)
        seen = set()
        for nesting, (depth, function) in enumerate(reversed(looping)):
            if function not in seen and self._is_watched(function, elapsed_s):
                seen.add(function)  # Of a recursion, only the outermost call.
                stream = self._stream(thread_id, function)
                stream.unreported_s += elapsed_s
                function.seconds += elapsed_s
                if stream.unreported_s * _FULL_RATE_READINGS >= function.seconds and self._has_credit():
                    began = time.thread_time()
                    self._read(function, stream, thread_id, stack, depth, nesting)
                    self._credit_s -= time.thread_time() - began

    def wants_close_look(self) -> bool:
        wanted, self._found_new_loop = self._found_new_loop, False
        self._close_looks += wanted
        return wanted and self._close_looks <= _MAX_CLOSE_LOOKS

    def has_read(self) -> bool:
        answer, self._has_read = self._has_read, False
        return answer

    def drain(self) -> list[dict[str, Any]]:
        """Also does what releases the GIL, which `sample` must not do while it holds the job's frames."""
        records, self._records = self._records, []
        for record in records:
            if record["kind"] == "function" and record["file"] not in self._files_sent:
                self._files_sent.add(record["file"])
                record["source"] = _source(record["file"])
        if self._saw_subnormals and not self._sent_penalty and loaded_numpy() is not None:
            self._sent_penalty = True
            records.append({"kind": "penalty", "factor": subnormal_penalty(loaded_numpy())})
        return records

    def _walk(self, frame: FrameType | None) -> tuple[list[FrameType], list[tuple[int, _Function]]]:
        stack: list[FrameType] = []
        looping: list[tuple[int, _Function]] = []
        functions = self._functions
        while frame is not None and len(stack) < _MAX_DEPTH:
            code = frame.f_code
            function = functions[id(code)] if id(code) in functions else self._meet(frame)
            if function is not None:
                if frame.f_lineno in function.lines:
                    looping.append((len(stack), function))
            elif code.co_name == "_find_and_load":
                looping = [entry for entry in looping if entry[1].user]  # Libraries loop while they are imported.
            stack.append(frame)
            frame = frame.f_back
        return stack, looping

    def _meet(self, frame: FrameType) -> _Function | None:
        if len(self._codes) >= _MAX_CODES:
            return None
        code, function = frame.f_code, None
        user = self._probe.places.is_user(code)
        module = frame.f_globals.get("__name__")
        if user or (type(module) is str and module.partition(".")[0] not in _MACHINERY):
            lines = loop_lines(code)
            if lines and (code.co_name == "<module>" or not code.co_name.startswith("<")):
                function = _Function(frame, lines, user)
        self._codes.append(code)
        self._functions[id(code)] = function
        return function

    def _is_watched(self, function: _Function, elapsed_s: float) -> bool:
        if function.number is not None:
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
        place = {"file": function.file, "name": function.code.co_name, "user": function.user}
        self._records.append({"kind": "function", "function": function.number, **place})
        return True

    def _stream(self, thread_id: int, function: _Function) -> _Stream:
        key = thread_id, id(function)
        if key not in self._streams:
            if len(self._streams) >= _MAX_STREAMS:
                del self._streams[next(iter(self._streams))]
            self._streams[key] = _Stream(self._stream_count)
            self._stream_count += 1
        return self._streams[key]

    def _has_credit(self) -> bool:
        now = time.perf_counter()
        self._credit_s = min(self._credit_s + (now - self._credited_at) * BUDGET, _BURST_S)
        self._credited_at = now
        return self._credit_s > 0

    def _read(
        self, function: _Function, stream: _Stream, thread_id: int, stack: list[FrameType], depth: int, nesting: int
    ) -> None:
        local = variables(thread_id, stack, depth)
        for _ in range(_TRIES):
            if local is None:  # The thread may have had a turn since its stack was taken.
                local = _variables_now(thread_id, stack[depth])
        self._found_new_loop |= function.readings < _CLOSE_READINGS
        if local is None and stream.unreported_s < _PATIENCE_S:
            return  # Mostly the thread has just moved on, and the next sample will do.
        frame = stack[depth]
        record = {
            "kind": "reading",
            "function": function.number,
            "stream": stream.number,
            "frame": id(frame),
            "line": frame.f_lineno or 0,
            "time": time.time(),
            "cpu_s": time.process_time(),
            "seconds": stream.unreported_s,
            "values": None if local is None else self._changes(function, stream, local, frame.f_globals),
        }
        stream.unreported_s, self._has_read = 0.0, True
        caller = frame.f_back and self._probe.places.user_place(frame.f_back)
        context = {"caller": caller, "task": self._probe.task_name_of(thread_id), "depth": nesting}
        if context != stream.context:
            record["context"] = stream.context = context
        self._records.append(record)

    def _changes(
        self, function: _Function, stream: _Stream, local: dict[str, object], shared: dict[str, object]
    ) -> dict[str, object]:
        function.readings += 1
        if (
            function.readings in (1, 2, 8) or function.readings % 50 == 0
        ):  # Variables appear as the first iterations go by.
            for path in find_paths(function.code, local, shared):
                function.paths[path] = ".".join(path)
        changes = {}
        for path, name in function.paths.items():
            before = stream.values.get(name)
            try:
                now = summarize(follow(path, local, shared), before)
            except (IndexError, ValueError, RuntimeError):  # The job changed a container meanwhile.
                now = None
            if now != before:
                changes[name] = stream.values[name] = now
                if type(now) is list and now[3]:
                    self._saw_subnormals = True
        return changes


def _variables_now(thread_id: int, wanted: FrameType) -> dict[str, object] | None:
    """As `variables`, from the thread's stack of this moment, if `wanted` is still on it."""
    frame = sys._current_frames().get(thread_id)
    stack: list[FrameType] = []
    while frame is not None and frame is not wanted:
        stack.append(frame)
        frame = frame.f_back
    if frame is None:
        return None
    stack.append(frame)
    return variables(thread_id, stack, len(stack) - 1)


def _file_of(frame: FrameType) -> str:
    """cloudpickle drops the file from the code of a function that it sends by value, but not from its globals."""
    file, home = frame.f_code.co_filename, frame.f_globals.get("__file__")
    return home if file == "<dynamic-code>" and type(home) is str else file


def _source(file: str) -> str | None:
    try:
        if os.access(file, os.F_OK):
            with open(file, "rb") as source:
                return source.read(_MAX_SOURCE_BYTES).decode("utf-8", "replace").removeprefix("\ufeff")
        return "".join(sys.modules["linecache"].cache[file][2])  # A notebook's cell.
    except (OSError, LookupError, TypeError, ValueError):
        return None
