"""Notes the type and length of the lists, sets and arrays that the user's busy functions can name.

Source text does not tell whether `word in known` searches a long list or asks a set.
"""

from __future__ import annotations

import sys
from _operator import attrgetter, is_
from _weakref import ref
from itertools import chain, compress, islice, repeat
from types import CodeType, ModuleType, SimpleNamespace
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
_OWNERS = frozenset(map(id, (dict, ModuleType, SimpleNamespace)))  # Beside classes that are written in Python.
_MOST_OWNERS, _MOST_ENTRIES = 10, 8
_FIRST_LOOK, _LOOK_FACTOR = 2, 3  # At the 2nd, 6th, 18th sample and so on: variables appear late, and lists grow.


class _Function:
    def __init__(self) -> None:
        self.samples = 0
        self.next_look = _FIRST_LOOK
        self.owners: list[tuple[str, ref[type]]] = []
        """The variables that may hold containers, with their classes at the last look."""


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
    values = read.hold(frames.local_values(read, frame, code, local_names))
    names = read.keep(local_names)
    _add_globals(read, frame, names, values)
    classes = read.keep(map(ref, map(type, values)))
    for name, kind in function.owners:
        owner = read.hold(islice(compress(values, map(name.__eq__, names)), 1))
        _add_members(read, name, owner, code, kind(), names, values)
    type_ids = read.keep(map(id, map(type, values)))
    positions, sized = read.select(values, have_type(values, frozenset(_SIZED)))
    lengths = read.keep(map(len, sized))
    numpy = loaded_numpy()
    array_positions, arrays = read.select(values, have_type(values, frozenset([id(numpy and numpy.ndarray)])))
    dimensions = read.keep(map(attrgetter("ndim"), arrays))
    item_kinds = read.keep(map(attrgetter("dtype.kind"), arrays))
    read.run()
    used = {*local_names, *code.co_names}
    named = zip(names, classes, strict=False)
    function.owners = [(name, kind) for name, kind in named if name in used and _can_own(kind())][:_MOST_OWNERS]
    kinds = list(map((_SIZED | _library_types()).get, type_ids))
    for at, count, item_kind in zip(array_positions, dimensions, item_kinds, strict=True):
        kinds[at] = f"{count}-d array of integers" if item_kind in "iu" else f"{count}-d array"
    length_at = dict(zip(positions, lengths, strict=True))
    # A dict's entries share a name, which tells something only if they are all of a kind.
    entries = {(name, kind) for name, kind in zip(names, kinds, strict=True) if name.endswith("[]")}
    mixed = {name for name, kind in entries if any(name == other and kind != its for other, its in entries)}
    return [
        (name, not _is_local(name, at, local_names, len(classes)), kind, length_at.get(at))
        for at, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if kind and not name.startswith(("__", ".")) and name not in mixed
    ]


def _is_local(name: str, at: int, local_names: list[str], variables: int) -> bool:
    """Locals come first, then globals, then the members of both."""
    if at < variables:
        return at < len(local_names)
    return name.removesuffix("[]").partition(".")[0] in local_names


def _can_own(kind: type | None) -> bool:
    return kind is not None and (id(kind) in _OWNERS or (is_python_class(kind) and not issubclass(kind, type)))


def _add_members(
    read: AtomicRead, name: str, owner: list[Any], code: CodeType, kind: Any, names: list[str], values: list[Any]
) -> None:
    """The attributes that the code names, or a dict's first entries, if `owner` still has the class `kind`."""
    if kind is None:
        return
    as_expected = read.hold(compress(owner, map(is_, map(type, owner), (kind,))))
    if kind is dict:
        labels = [f"{name}[]"] * _MOST_ENTRIES
        found = read.hold(islice(chain.from_iterable(map(dict.values, as_expected)), _MOST_ENTRIES))
    else:
        stored = [each for each in code.co_names[:100] if is_stored(kind, each)]
        labels = [f"{name}.{each}" for each in stored]
        owners = chain.from_iterable(repeat(as_expected, len(stored)))
        found = read.hold(look_up(repeat(object.__getattribute__), owners, stored))
    read.extend(names, compress(labels, map(id, found)))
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
