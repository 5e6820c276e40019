"""Notes the type and length of the lists, sets and arrays that the user's busy functions can name.

Source text does not tell whether `word in known` searches a long list or asks a set.
"""

from __future__ import annotations

import sys
from _operator import attrgetter, is_
from _weakref import ref
from itertools import chain, compress, islice, repeat
from types import CodeType
from typing import Any

from ..inspection.atomic import AtomicRead, have_type, look_up
from ..inspection.objects import is_python_class, is_stored, loaded_numpy
from ..inspection.places import ROOT, USER, Code, Places
from ..inspection.snapshot import Frame
from ..loop_records import Container
from ..loops import frames
from ..wire import Window

_SIZED = {id(kind): kind.__name__ for kind in (list, tuple, set, frozenset, dict)}
_OF_LIBRARIES = (("pandas", "Series"), ("pandas", "DataFrame"))
_STRING = frozenset([id(str)])
_MOST_FRAMES, _MOST_FUNCTIONS, _MOST_GLOBALS = 30, 500, 500
_FIRST_LOOK, _LOOK_FACTOR = 2, 3  # At the 2nd, 6th, 18th sample and so on: variables appear late, and lists grow.


class _Function:
    def __init__(self) -> None:
        self.samples = 0
        self.next_look = _FIRST_LOOK
        self.self_class: ref[type] | None = None


class ContainerWatcher:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._functions: dict[tuple[str, int, str], _Function] = {}
        self._sent: dict[tuple[str, str, str], tuple[str, int | None]] = {}
        self._new: list[Container] = []

    def sample(self, thread_id: int, stack: list[Frame]) -> None:
        for reference, offset in stack[:_MOST_FRAMES]:
            known = self._places.code(reference)
            if known.owner == ROOT:
                break
            if known.owner == USER and (function := self._due(known)) and (code := reference()):
                self._note(known, offset, _read(thread_id, code, function))

    def add_to(self, window: Window) -> None:
        if self._new:
            window.containers, self._new = self._new, []

    def _due(self, known: Code) -> _Function | None:
        # Not by the code object: a function that is sent with each task has a new one each time.
        key = known.file, known.first_line, known.name
        function = self._functions.get(key)
        if function is None:
            if len(self._functions) >= _MOST_FUNCTIONS:
                return None
            function = self._functions[key] = _Function()
        function.samples += 1
        if function.samples < function.next_look:
            return None
        function.next_look *= _LOOK_FACTOR
        return function

    def _note(self, known: Code, offset: int, found: list[tuple[str, bool, str, int | None]]) -> None:
        for name, is_global, kind, length in found:
            key = known.file, "" if is_global else known.name, name
            if self._sent.get(key) != (kind, length):
                self._sent[key] = kind, length
                self._new.append(Container(known.place(offset), name, is_global, kind, length))


def _read(thread_id: int, code: CodeType, function: _Function) -> list[tuple[str, bool, str, int | None]]:
    """Each container's name, whether it is a global, its type and its length."""
    local_names = list(frames.local_names(code)) if frames.CAN_READ_LOCALS else []
    read = AtomicRead()
    frame = frames.find_frame(read, thread_id, code)
    own = frames.local_values(read, frame, code, local_names)
    values = read.hold(own)
    names = read.keep(local_names)
    self_classes = []
    if "self" in local_names:
        owner = read.hold(compress(own, [name == "self" for name in local_names]))
        self_classes = read.keep(map(ref, map(type, owner)))
        if function.self_class:
            _add_attributes(read, owner, code, function.self_class(), names, values)
    first_global = read.keep(map(len, (values,)))
    _add_globals(read, frame, names, values)
    type_ids = read.keep(map(id, map(type, values)))
    positions, sized = read.select(values, have_type(values, frozenset(_SIZED)))
    lengths = read.keep(map(len, sized))
    numpy = loaded_numpy()
    array_positions, arrays = read.select(values, have_type(values, frozenset([id(numpy and numpy.ndarray)])))
    dimensions = read.keep(map(attrgetter("ndim"), arrays))
    read.run()
    function.self_class = self_classes[0] if self_classes else None
    kinds = list(map((_SIZED | _library_types()).get, type_ids))
    for at, count in zip(array_positions, dimensions, strict=True):
        kinds[at] = f"{count}-d array"
    length_at = dict(zip(positions, lengths, strict=True))
    return [
        (name, at >= first_global[0], kind, length_at.get(at))
        for at, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if kind and not name.startswith(("__", "."))
    ]


def _add_attributes(
    read: AtomicRead, owner: list[Any], code: CodeType, kind: type | None, names: list[str], values: list[Any]
) -> None:
    """Those of `self` that the code names, if it still has the class that it had at the last look."""
    if kind is None or not is_python_class(kind) or issubclass(kind, type):
        return
    stored = [name for name in code.co_names[:100] if is_stored(kind, name)]
    as_expected = read.hold(compress(owner, map(is_, map(type, owner), (kind,))))
    owners = chain.from_iterable(repeat(as_expected, len(stored)))
    found = read.hold(look_up(repeat(object.__getattribute__), owners, stored))
    read.extend(names, compress([f"self.{name}" for name in stored], map(id, found)))
    read.extend(values, found)


def _add_globals(read: AtomicRead, frame: list[Any], names: list[str], values: list[Any]) -> None:
    """All of the module's: a function that uses one may be too brief to be sampled itself."""
    scope = read.hold(map(attrgetter("f_globals"), frame))
    keys = read.hold(islice(chain.from_iterable(map(dict.keys, scope)), _MOST_GLOBALS))
    read.extend(names, compress(keys, have_type(keys, _STRING)))
    read.extend(values, compress(chain.from_iterable(map(dict.values, scope)), have_type(keys, _STRING)))


def _library_types() -> dict[int, str]:
    modules = ((sys.modules.get(library), name) for library, name in _OF_LIBRARIES)
    # A lazy module has another type, and would load on first touch.
    loaded = ((vars(module), name) for module, name in modules if type(module) is type(sys))
    return {id(scope[name]): name for scope, name in loaded if name in scope}
