"""Whose code a frame is, and the table of the stacks seen."""

from __future__ import annotations

import os

from .trampolines import is_ours

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

USER, PACKAGE, ENGINE, PROBE, ROOT = range(5)
"""Whose a frame is. ENGINE includes the standard library; above ROOT lie the frames a forked child inherited."""

MAX_CODES = 20_000
MAX_STACKS = 10_000
MAX_DEPTH = 96

_STDLIB = os.__file__.replace("\\", "/").rpartition("/")[0] + "/"
_ENGINES = ("click/", "dask/", "distributed/", "joblib/", "loky/", "tornado/", "cloudpickle/", "toolz/", "zict/")


def short_name(file: str) -> str:
    """A library's file as it is imported: "multiprocessing/pool.py". The user's files are left as they are."""
    file = file.replace("\\", "/")
    for folder in ("/site-packages/", "/dist-packages/"):
        if folder in file:
            return file.rpartition(folder)[2]
    return file.removeprefix(_STDLIB)


def _owner_of(code: CodeType) -> int:
    file = code.co_filename.replace("\\", "/")
    short = short_name(file)
    if is_ours(code):
        return PROBE
    if short == "multiprocessing/process.py" and code.co_name == "_bootstrap":
        return ROOT
    if file.startswith(("<frozen", "<string>")) or short.startswith(_ENGINES) or file == _STDLIB + short:
        return ENGINE
    if file.endswith(("/bin/dask", "/bin/dask-worker", "/bin/dask-scheduler")):
        return ENGINE
    return USER if short == file else PACKAGE


class Places:
    def __init__(self) -> None:
        # By id, since hashing a code object is slow; the entry keeps the code alive, and so its id.
        self._owners: dict[int, tuple[int, CodeType]] = {}
        self._sites: dict[tuple[int, int], tuple[str, int, str, bool]] = {}

    def owner(self, code: CodeType) -> int:
        known = self._owners.get(id(code))
        if known is None:
            if len(self._owners) > MAX_CODES:
                self._sites.clear()
                self._owners.clear()
            known = self._owners[id(code)] = (_owner_of(code), code)
        return known[0]

    def is_user(self, code: CodeType) -> bool:
        return self.owner(code) == USER

    def place(self, frame: FrameType) -> tuple[str, int, str, bool]:
        code = frame.f_code
        key = (id(code), frame.f_lasti)
        place = self._sites.get(key)
        if place is None:
            place = (code.co_filename, frame.f_lineno or code.co_firstlineno, code.co_name, self.is_user(code))
            self._sites[key] = place
        return place

    def user_place(self, frame: FrameType | None) -> list[Any] | None:
        site = self.site(frame)[0]
        return list(site) if site and site[3] else None

    def site(self, frame: FrameType | None) -> tuple[tuple[str, int, str, bool] | None, bool]:
        """The nearest line of the user's, else of a package's; and whether a package stands in between."""
        package = None
        while frame is not None:
            owner = self.owner(frame.f_code)
            if owner == USER:
                return self.place(frame), package is not None
            if owner == ROOT:
                break
            if owner == PACKAGE and package is None:
                package = frame
            frame = frame.f_back
        return (self.place(package), True) if package else (None, False)


class Stacks:
    """Numbers each stack once, so that a sample is one integer."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._frame_ids: dict[tuple[str, int, str, bool], int] = {}
        self._stack_ids: dict[tuple[int, ...], int] = {}
        self.frames: list[tuple[str, int, str, bool]] = []
        self._new_stacks: list[tuple[int, ...]] = []
        self._frames_sent = 0

    def identify(self, frame: FrameType | None) -> tuple[int, tuple[int, ...]]:
        """The stack's number, and its frames' numbers, innermost first."""
        owner_of, place_of, frame_ids = self._places.owner, self._places.place, self._frame_ids
        path: list[int] = []
        while frame is not None:
            owner = owner_of(frame.f_code)
            if owner == ROOT:
                break
            if owner != PROBE and (len(path) < MAX_DEPTH or (owner == USER and len(path) < 2 * MAX_DEPTH)):
                place = place_of(frame)
                number = frame_ids.get(place)
                if number is None and len(frame_ids) < MAX_CODES:
                    number = frame_ids[place] = len(self.frames)
                    self.frames.append(place)
                if number is not None:
                    path.append(number)
            frame = frame.f_back
        whole = key = tuple(path)
        if key not in self._stack_ids and len(self._stack_ids) >= MAX_STACKS:
            key = tuple(number for number in path if self.frames[number][3])[:1]
        if key not in self._stack_ids:
            self._stack_ids[key] = len(self._stack_ids)
            self._new_stacks.append(key)
        return self._stack_ids[key], whole

    def sent(self) -> dict[str, Any]:
        """All that earlier windows have defined."""
        stacks = list(self._stack_ids)
        return {"frames": self.frames[: self._frames_sent], "stacks": stacks[: len(stacks) - len(self._new_stacks)]}

    def drain(self) -> dict[str, Any]:
        if not self._new_stacks:
            return {}
        news = {
            "frames": self.frames[self._frames_sent :],
            "first_frame": self._frames_sent,
            "stacks": self._new_stacks,
            "first_stack": len(self._stack_ids) - len(self._new_stacks),
        }
        self._frames_sent, self._new_stacks = len(self.frames), []
        return news
