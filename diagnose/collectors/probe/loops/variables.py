"""The numbers that a running function can reach by name, found and read without running any of the job's code."""

from __future__ import annotations

import sys
from _operator import attrgetter, is_, mul
from _weakref import ref
from itertools import chain, compress
from types import CodeType
from typing import Any

from ..inspection.atomic import AtomicRead, have_type, look_up
from ..inspection.objects import class_attribute, class_attribute_type, is_python_class, is_stored
from ..loop_records import Summary
from . import frames
from .summaries import Summaries

Path = tuple[str, ...]
"""Such as ("self", "tol")."""

MAX_PATHS = 96
_MAX_OWNERS = 10
"""Objects whose attributes are searched, at each length of path."""
_LONGEST_PATH = 3
_Function = type(lambda: None)
_STRING = frozenset([id(str)])


class Values:
    def __init__(self, frame_id: int, line: int, home: str | None) -> None:
        self.frame_id = frame_id
        self.line = line
        self.home = home
        """The `__file__` of the function's module."""
        self.values: dict[Path, Summary] = {}


class Variables:
    """Those of one function. Between reads it knows their names, and weakly the classes of their owners."""

    def __init__(self, code: CodeType) -> None:
        self._code = ref(code)
        self._locals = frozenset(frames.local_names(code))
        self._paths: dict[Path, None] = {}
        self._classes: dict[Path, ref[type]] = {}

    def can_be_read(self) -> bool:
        return frames.CAN_READ_LOCALS or not self._locals

    def read(self, thread_id: int, before: dict[Path, Summary]) -> Values | None:
        """None if the thread has left the function."""
        expected = self._classes_of_owners()
        reading = self._read(thread_id, list(self._paths), before)
        if reading is not None and self._classes_of_owners() != expected:
            return self._read(thread_id, list(self._paths), before)
        return reading

    def discover(self, thread_id: int) -> None:
        """Adds the names that lead to numbers, or may later: the locals, and what the code names."""
        code = self._code()
        if code is None:
            return
        names = dict.fromkeys([*frames.local_names(code), *code.co_names])
        roots: list[Path] = [(name,) for name in sorted(names, key=lambda name: name != "self")]
        found = [root for root in roots if root[0] in self._locals]
        candidates = roots
        used_by: dict[Path, list[str]] = {}
        while candidates and (reading := self._read(thread_id, candidates, {})):
            found += [path for path in candidates if reading.values[path] is not None]
            owners = [path for path in candidates if len(path) < _LONGEST_PATH and self._has_parts(path)]
            # A module may hold settings, but most are libraries.
            owners.sort(key=lambda path: self._class_at(path) is type(sys))
            candidates = []
            for path in owners[:_MAX_OWNERS]:
                used_by[path] = list(dict.fromkeys(used_by.get(path[:-1], []) + self._names_used(code, path)))
                parts = _keys_in(code) if self._class_at(path) is dict else used_by[path]
                candidates += [(*path, name) for name in parts]
        self._paths = dict.fromkeys(list(dict.fromkeys([*self._paths, *found]))[:MAX_PATHS])
        kept = _with_owners(list(self._paths))
        self._classes = {path: kind for path, kind in self._classes.items() if path in kept}

    def _read(self, thread_id: int, wanted: list[Path], before: dict[Path, Summary]) -> Values | None:
        code = self._code()
        if code is None:
            return None
        paths = sorted(_with_owners(wanted), key=lambda path: (len(path), path[0] not in self._locals))
        roots = [path[0] for path in paths if len(path) == 1]
        read = AtomicRead()
        frame = frames.find_frame(read, thread_id, code)
        place = read.keep(chain(map(id, frame), map(attrgetter("f_lineno"), frame)))
        files = frames.global_values(read, frame, ["__file__"])
        home = read.keep(compress(files, have_type(files, _STRING)))
        own = frames.local_values(read, frame, code, [name for name in roots if name in self._locals])
        shared = frames.global_values(read, frame, [name for name in roots if name not in self._locals])
        # The empty dict in front stands in for an owner that must not be asked.
        values = read.hold(chain([{}], own, shared))
        read.extend(values, self._parts(values, paths))
        classes = read.keep(map(ref, map(type, values)))
        summaries = Summaries(read, values)
        try:
            read.run()
        except ValueError:  # An array has outlived the memoryview that it was made from.
            return None
        if not place:
            return None
        seen = zip(paths, classes[1:], strict=True)
        self._classes.update((path, kind) for path, kind in seen if kind() is not type(None))
        reading = Values(place[0], place[1] or 0, home[0] if home else None)
        summarized = dict(zip(paths, summaries.collect([None, *map(before.get, paths)])[1:], strict=True))
        reading.values = {path: summarized[path] for path in wanted}
        return reading

    def _parts(self, values: list[Any], paths: list[Path]) -> Any:
        """Attributes and entries, each taken only if its owner still has the class that was found safe to ask."""
        position_of = {path: position for position, path in enumerate(paths, 1)}
        parts = [path for path in paths if len(path) > 1]
        classes = [self._class_at(path[:-1]) for path in parts]
        names = [path[-1] for path in parts]
        getters = [dict.get if kind is dict else object.__getattribute__ for kind in classes]
        positions = [
            position_of[path[:-1]] if kind is dict or is_stored(kind, path[-1]) else 0
            for path, kind in zip(parts, classes, strict=True)
        ]
        are_as_expected = map(is_, map(type, map(values.__getitem__, positions)), classes)
        return look_up(getters, map(values.__getitem__, map(mul, positions, are_as_expected)), names)

    def _class_at(self, path: Path) -> type:
        kind = self._classes[path]() if path in self._classes else None
        return type(None) if kind is None else kind

    def _classes_of_owners(self) -> list[int]:
        return [id(self._classes.get(path[:-1])) for path in self._paths if len(path) > 1]

    def _has_parts(self, path: Path) -> bool:
        kind = self._class_at(path)
        if kind is type(sys):
            return len(path) == 1
        if kind is dict or kind is type(sys.implementation):
            return True
        return is_python_class(kind) and not issubclass(kind, type)

    def _names_used(self, code: CodeType, path: Path) -> list[str]:
        """The attribute names in `code`, and in the methods of the owner at `path` that it calls."""
        kind, names = self._class_at(path), dict.fromkeys(code.co_names[:100])
        for name in list(names):
            if class_attribute_type(kind, name) is _Function:
                names.update(dict.fromkeys(class_attribute(kind, name).__code__.co_names[:30]))
        return list(names)[:160]


def _keys_in(code: CodeType) -> list[str]:
    return [constant for constant in code.co_consts if type(constant) is str and constant.isidentifier()]


def _with_owners(paths: list[Path]) -> dict[Path, None]:
    return dict.fromkeys(path[:length] for path in paths for length in range(1, len(path) + 1))
