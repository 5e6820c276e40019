"""The threads and stacks of another Python process, read through `/proc/PID/mem` while it runs.

The process changes its memory under us, so any read may give nonsense. What fails a check raises `TornRead`.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from typing import NamedTuple

from diagnose.collectors.outside import line_tables
from diagnose.collectors.outside.layouts import Layout
from diagnose.collectors.probe.inspection.places import PROBE, USER, owner_of
from diagnose.collectors.probe.loader import FOLDER as PROBE_FOLDER
from diagnose.collectors.probe.loop_records import Addresses
from diagnose.recording.model import Instruction

_NEWER_THREAD, _OLDER_THREAD, _INTERPRETER = 0, 8, 16
_TYPE, _SIZE, _BYTES_DATA, _TEXT_STATE = 8, 16, 32, 32
_FIRST_TRACEABLE = -16  # From the bytecode.
_PAGE_BYTES = 4096
_ENTRY_OWNER = 3
_REFERENCE_TAG = 7  # From Python 3.14 on, the low bits of a frame's pointer to its code.
_SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_IS_ASCII = 0x40
_IMPORT = "_find_and_load"
# Bounds on what a torn read can make us follow.
_MOST_THREADS, _MOST_FRAMES, _MOST_BYTES, _MOST_CODES = 2_000, 2_000, 1 << 20, 20_000

_GIL = struct.Struct("8xQi")
_pointer_in = struct.Struct("Q").unpack_from
_integer_in = struct.Struct("i").unpack_from


class TornRead(Exception):
    pass


class Code:
    def __init__(self, file: str, name: str, owner: int, first_line: int, runs: Iterator[line_tables.LineRun]) -> None:
        self.file, self.name, self.owner = file, name, owner
        self._unread = runs
        self._ends, self._lines = [0], [first_line]

    def line_at(self, offset: int) -> int:
        """Decodes no more of the line table than it needs. A jump that has no line goes by the code before it."""
        while offset >= self._ends[-1]:
            size, line = next(self._unread, (0, -1))
            if line == -1:
                raise TornRead
            self._ends.append(self._ends[-1] + size)
            self._lines.append(line or self._lines[-1])
        return self._lines[bisect_right(self._ends, offset)]


class Frame(NamedTuple):
    code: Code
    offset: int
    instruction_address: int
    can_suspend: bool


class Interpreter:
    """Making one raises OSError where the process may not be read."""

    def __init__(self, pid: int, layout: Layout, addresses: Addresses) -> None:
        self._layout, self._addresses = layout, addresses
        self._codes: dict[tuple[int, ...], Code] = {}
        self._last_frames: dict[int, dict[bytes, Frame | None]] = {}
        self._memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)

    def close(self) -> None:
        os.close(self._memory)

    def threads(self) -> dict[int, int]:
        """The address of each thread's state, by the system's id of the thread."""
        first = self._addresses.thread
        if self._pointer(first + _INTERPRETER) != self._addresses.interpreter:
            raise TornRead
        if self._layout.native_id is None:
            return {self._addresses.native_id: first}
        states = [first, *self._linked(first, _NEWER_THREAD), *self._linked(first, _OLDER_THREAD)]
        self._last_frames = {state: self._last_frames.get(state, {}) for state in states}
        return {self._pointer(state + self._layout.native_id): state for state in states}

    def gil_holder(self) -> int | None:
        """The address of its state. None if the GIL is free, or was not found."""
        if self._addresses.gil is None:
            return None
        holder, is_held = _GIL.unpack(self._read(self._addresses.gil, _GIL.size))
        return holder if is_held else None

    def stack(self, thread: int) -> list[Frame]:
        """Innermost first. Of a library's import, which has no line to blame, only up to that import."""
        # All frames before any code: the quicker they are read, the likelier they belong together.
        raw = self._raw_frames(thread)
        # Most callers have not moved since the last look, and need not be read again.
        last = self._last_frames.get(thread, {})
        known = self._last_frames[thread] = {}
        frames: list[Frame] = []
        for data in raw:
            frame = known[data] = last.get(data) or self._frame(data)
            if frame is None:
                continue
            frames.append(frame)
            if frame.code.name == _IMPORT and all(each.code.owner != USER for each in frames):
                return frames
        if not frames or frames[-1].can_suspend:  # A generator forgets its caller when it yields.
            raise TornRead
        return frames

    def instruction(self, frame: Frame) -> Instruction:
        opcode = self._read(frame.instruction_address, 1)[0]
        if opcode in self._layout.calls:
            return "call"
        return "operator" if opcode in self._layout.operators else "bytecode"

    def _linked(self, state: int, link: int) -> Iterator[int]:
        for _ in range(_MOST_THREADS):
            state = self._pointer(state + link)
            if not state:
                return
            yield state

    def _raw_frames(self, thread: int) -> list[bytes]:
        address = thread
        for offset in self._layout.frame_path:
            address = self._pointer(address + offset)
        frames: list[bytes] = []
        size = max(self._layout.instruction + 8, (self._layout.owner or 0) + 1)
        block, start = b"", 0
        while address:
            if len(frames) > _MOST_FRAMES:
                raise TornRead
            if not start <= address <= start + len(block) - size:
                # Callers lie just below their callees, so one read gets many frames of the same moment.
                start = address - address % _PAGE_BYTES
                block = self._read(start, address - start + size)
            frames.append(block[address - start : address - start + size])
            (address,) = _pointer_in(frames[-1], self._layout.caller)
        return frames

    def _frame(self, data: bytes) -> Frame | None:
        """None for a frame that Python itself would leave out of a traceback."""
        layout = self._layout
        if layout.owner is not None and data[layout.owner] >= _ENTRY_OWNER:
            return None
        address = _pointer_in(data, layout.code)[0] & ~_REFERENCE_TAG
        header = self._read(address, max(layout.bytecode, layout.line_table + 8))
        if _pointer_in(header, _TYPE)[0] != self._addresses.code_type:
            raise TornRead
        if layout.native_id is None:
            start = _pointer_in(header, layout.bytecode)[0] + _BYTES_DATA
            offset, first_offset = 2 * _integer_in(data, layout.instruction)[0], 0
        else:
            start = address + layout.bytecode
            offset = _pointer_in(data, layout.instruction)[0] - start
            first_offset = 2 * _integer_in(header, layout.bytecode + _FIRST_TRACEABLE)[0]
        if offset < -2:
            raise TornRead
        if offset < first_offset:
            return None
        code = self._code(header)
        return Frame(code, offset, start + offset, bool(_integer_in(header, layout.flags)[0] & _SUSPENDS))

    def _code(self, header: bytes) -> Code:
        """Not known by its own address: a function that is sent with each task is built anew each time."""
        layout = self._layout
        file, name, table = (_pointer_in(header, at)[0] for at in (layout.file, layout.name, layout.line_table))
        key = file, name, table, _integer_in(header, layout.first_line)[0]
        if key not in self._codes:
            if len(self._codes) > _MOST_CODES:
                self._codes.clear()
            self._codes[key] = self._describe(self._text(file), self._text(name), self._bytes(table), key[-1])
        return self._codes[key]

    def _describe(self, file: str, name: str, table: bytes, first_line: int) -> Code:
        # A hook borrows the file and name of the function that it wraps, but its line table has one entry throughout.
        is_hook = len(table) > 20 and table == table[:2] * (len(table) // 2)
        owner = PROBE if is_hook or file.startswith(PROBE_FOLDER) else owner_of(file, name, self._addresses.stdlib)
        decode = line_tables.runs_3_10 if self._layout.native_id is None else line_tables.runs
        return Code(file, name, owner, first_line, decode(table, first_line))

    def _text(self, address: int) -> str:
        header = self._read(address, _TEXT_STATE + 1)
        state = header[_TEXT_STATE]
        width = state >> 2 & 7
        start = self._layout.ascii_text if state & _IS_ASCII else self._layout.wide_text
        if width not in _ENCODINGS:
            raise TornRead
        return self._read(address + start, width * _pointer_in(header, _SIZE)[0]).decode(_ENCODINGS[width], "replace")

    def _bytes(self, address: int) -> bytes:
        return self._read(address + _BYTES_DATA, self._pointer(address + _SIZE))

    def _pointer(self, address: int) -> int:
        pointer: int = _pointer_in(self._read(address, 8))[0]
        return pointer

    def _read(self, address: int, size: int) -> bytes:
        try:
            data = os.pread(self._memory, min(size, _MOST_BYTES), address)
        except (OSError, OverflowError):
            raise TornRead from None
        if len(data) != size:
            raise TornRead
        return data
