"""Whose code a frame is, and the table of the stacks seen."""

from __future__ import annotations

import os
from _weakref import ref
from types import CodeType, FrameType
from typing import Any

from ..hooking.trampolines import is_ours
from ..wire import Line, Window
from .snapshot import Frame

USER, PACKAGE, ENGINE, PROBE, ROOT = range(5)
"""Whose a frame is. ENGINE includes the standard library; above ROOT lie the frames a forked child inherited."""

MAX_CODES = 20_000
MAX_STACKS = 10_000
MAX_DEPTH = 96

STDLIB = os.__file__.replace("\\", "/").rpartition("/")[0] + "/"
ENGINE_FOLDERS = (
    *("click/", "dask/", "distributed/", "joblib/", "loky/", "tornado/", "cloudpickle/", "toolz/", "zict/"),
    *("multiprocess/", "dill/", "pathos/", "p_tqdm/", "datasets/", "billiard/", "mpire/", "torch/utils/data/"),
)
_FORKS = ("multiprocess", "billiard")
ENGINE_COMMANDS = ("/bin/dask", "/bin/dask-worker", "/bin/dask-scheduler", "/dask.exe/__main__.py")
_BOOT = "/boot/sitecustomize.py"


def short_name(file: str, stdlib: str = STDLIB) -> str:
    """A library's file as it is imported: "multiprocessing/pool.py". The user's files are left as they are."""
    file = file.replace("\\", "/")
    for folder in ("/site-packages/", "/dist-packages/"):
        if folder in file:
            return file.rpartition(folder)[2]
    return file.removeprefix(stdlib)


def rule_name(file: str) -> str:
    """As `short_name`. The forks of multiprocessing keep its files and functions, so they go by its name."""
    short = short_name(file)
    package, _, rest = short.partition("/")
    return f"multiprocessing/{rest}" if package in _FORKS else short


def owner_of(file: str, function: str, stdlib: str = STDLIB) -> int:
    """Of code that is not the probe's."""
    file = file.replace("\\", "/")
    short = short_name(file, stdlib)
    if rule_name(short) == "multiprocessing/process.py" and function == "_bootstrap":
        return ROOT
    if file.startswith(("<frozen", "<string>")) or short.startswith(ENGINE_FOLDERS) or file == stdlib + short:
        return ENGINE
    if file.endswith((*ENGINE_COMMANDS, _BOOT)):
        return ENGINE
    return USER if short == file and not is_generated(file) else PACKAGE


def is_generated(file: str) -> bool:
    """A library has written the code, as NetworkX, attrs, SymPy and `decorator` do."""
    return file.startswith("<") and ("generated" in file or "-gen-" in file or file.startswith("<class "))


class Code:
    """What is known of a code object. It is held weakly, since the job may compile code and drop it."""

    __slots__ = ("file", "first_line", "loop_reader", "loops", "name", "owner", "places", "reference")

    def __init__(self, code: CodeType) -> None:
        self.reference = ref(code)
        self.file, self.name, self.first_line = code.co_filename, code.co_name, code.co_firstlineno
        self.owner = PROBE if is_ours(code) else owner_of(self.file, self.name)
        self.places: dict[int, Line] = {}
        self.loop_reader: object = None
        self.loops: Any = None
        """The notes of that reader. A forked child has another, which starts anew."""

    def place(self, offset: int) -> Line:
        place = self.places.get(offset)
        if place is None:
            code = self.reference()
            place = (self.file, _line_at(code, offset) if code else self.first_line, self.name, self.owner == USER)
            self.places[offset] = place
        return place


def _line_at(code: CodeType, offset: int) -> int:
    """The jump that ends a loop's pass has no line if several branches meet there. It goes by the code before it."""
    found = code.co_firstlineno
    for start, _, line in code.co_lines():
        if start > offset:
            break
        found = line or found
    return found


_DROPPED = Code(owner_of.__code__)
"""Stands for code that was freed before it was looked at. Like the probe's own, it is left out of stacks."""


class Places:
    def __init__(self) -> None:
        # A code object has one plain weak reference, which the entry keeps alive. Hashing the code itself is slow.
        self._codes: dict[int, Code] = {}

    def code(self, reference: ref[CodeType]) -> Code:
        known = self._codes.get(id(reference))
        if known is None:
            code = reference()
            if code is None:
                return _DROPPED
            if len(self._codes) > MAX_CODES:
                self._codes.clear()
            known = self._codes[id(reference)] = Code(code)
        return known

    def owner(self, code: CodeType) -> int:
        return self.code(ref(code)).owner

    def user_place(self, frame: FrameType | None) -> Line | None:
        """For a frame of the calling thread's own."""
        site = self.site(frame)[0]
        return site if site and site[3] else None

    def user_place_in(self, stack: list[Frame]) -> Line | None:
        for reference, offset in stack:
            code = self.code(reference)
            if code.owner == USER:
                return code.place(offset)
            if code.owner == ROOT:
                break
        return None

    def site(self, frame: FrameType | None) -> tuple[Line | None, bool]:
        """The nearest line of the user's, else of a package's; and whether a package stands in between."""
        package, known = None, self._codes.get
        while frame is not None:
            reference = ref(frame.f_code)
            code = known(id(reference)) or self.code(reference)  # This runs for every task, where a call counts.
            if code.owner == USER:
                return code.place(frame.f_lasti), package is not None
            if code.owner == ROOT:
                break
            if code.owner == PACKAGE and package is None:
                package = code.place(frame.f_lasti)
            frame = frame.f_back
        return package, package is not None


class Stacks:
    """Numbers each stack once, so that a sample is one integer."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._frame_ids: dict[Line, int] = {}
        self._stack_ids: dict[tuple[int, ...], int] = {}
        self.frames: list[Line] = []
        self._new_stacks: list[list[int]] = []
        self._frames_sent = 0

    def identify(self, stack: list[Frame]) -> tuple[int, tuple[int, ...]]:
        """The stack's number, and its frames' numbers, innermost first."""
        code_of, frame_ids = self._places.code, self._frame_ids
        path: list[int] = []
        for reference, offset in stack:
            code = code_of(reference)
            owner = code.owner
            if owner == ROOT:
                break
            if owner != PROBE and (len(path) < MAX_DEPTH or (owner == USER and len(path) < 2 * MAX_DEPTH)):
                place = code.place(offset)
                number = frame_ids.get(place)
                if number is None and len(frame_ids) < MAX_CODES:
                    number = frame_ids[place] = len(self.frames)
                    self.frames.append(place)
                if number is not None:
                    path.append(number)
        whole = key = tuple(path)
        if key not in self._stack_ids and len(self._stack_ids) >= MAX_STACKS:
            key = tuple(number for number in path if self.frames[number][3])[:1]
        if key not in self._stack_ids:
            self._stack_ids[key] = len(self._stack_ids)
            self._new_stacks.append(list(key))
        return self._stack_ids[key], whole

    def add_sent_to(self, window: Window) -> None:
        """All that earlier windows have defined."""
        window.frames = self.frames[: self._frames_sent]
        window.stacks = list(map(list, self._stack_ids))[: len(self._stack_ids) - len(self._new_stacks)]

    def add_to(self, window: Window) -> None:
        """What is new since the last window."""
        if self._new_stacks:
            window.frames, window.first_frame = self.frames[self._frames_sent :], self._frames_sent
            window.stacks, window.first_stack = self._new_stacks, len(self._stack_ids) - len(self._new_stacks)
            self._frames_sent, self._new_stacks = len(self.frames), []
