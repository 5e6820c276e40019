"""A small sample of the objects that some variables lead to, copied as plain numbers in one atomic read."""

from __future__ import annotations

import gc
import sys
from _collections import deque  # type: ignore[import-not-found, unused-ignore]
from _operator import attrgetter, not_
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, islice, repeat
from typing import Any

from ..inspection.atomic import AtomicRead, have_type
from ..inspection.objects import class_name, loaded_numpy

_DEPTH = 9  # From a list of results down to the array inside a DataFrame.
_MOST_PER_LEVEL = 1_500  # A read holds the GIL for about 2 microseconds an object.
# A short container may be a record, whose parts all differ. Of a longer one, a few items stand for all.
_WHOLE = {length: length for length in range(33)}
_SAMPLED = 6
_OBJECT_HEADER = 16
_FLAT = frozenset(map(id, (bytes, bytearray, str, int, float)))
# These lead to everything, or to objects that are only half made.
_OPAQUE = frozenset(["module", "frame", "code", "generator", "coroutine", "async_generator", "NoneType"])
_Function = type(lambda: None)
_CODE = (type, _Function, property, classmethod, staticmethod, type(len), type(vars(type)["__name__"]), type(None))
_basic_size = vars(type)["__basicsize__"].__get__

Column = list[Any]


class Node:
    __slots__ = ("is_buffer", "kind", "length", "parts", "size")

    def __init__(self, kind: str, size: int, length: int, parts: list[int], is_buffer: bool) -> None:
        self.kind = kind
        self.size = size
        """Without its parts."""
        self.length = length
        """How many parts it has; of a buffer, how many bytes it shows."""
        self.parts = parts
        """The ids of some of them."""
        self.is_buffer = is_buffer


class ObjectGraph:
    """Adds its steps to `read`. Once that has run, `nodes` tells what was found."""

    def __init__(self, read: AtomicRead, roots: Column, namespaces: list[int]) -> None:
        """The walk stops at `namespaces`, the ids of modules' dicts, through which all would lead to all."""
        self._read = read
        self._seen: set[int] = set()
        read.keep(map(self._seen.update, (namespaces,)))
        self._tables: list[tuple[bool, list[Column]]] = []
        self._next: list[Column] = []
        # A variable's own function or class may hold a cache. Those further down are only code.
        functions, level = self._split(roots, _are(roots, _Function))
        kept = map(attrgetter("__defaults__", "__closure__"), functions)
        self._note(functions, repeat(0, _MOST_PER_LEVEL), repeat(2, _MOST_PER_LEVEL), kept)
        for _ in range(_DEPTH):
            self._visit(level)
            parts, self._next = read.hold(chain.from_iterable(chain.from_iterable(self._next))), []
            _, parts = self._split(parts, _are(parts, _CODE))
            level = read.hold(islice(parts, _MOST_PER_LEVEL))

    def nodes(self) -> dict[int, Node]:
        return {
            number: Node(kind, size, length, parts, is_buffer)
            for is_buffer, columns in self._tables
            for number, kind, size, length, parts in zip(*columns, strict=False)
        }

    def _visit(self, level: Column) -> None:
        read = self._read
        _, left = self._split(level, map(self._seen.__contains__, map(id, level)))
        read.keep(map(self._seen.update, (map(id, left),)))
        _, left = self._split(left, map(_OPAQUE.__contains__, _kinds(left)))
        flat, left = self._split(left, have_type(left, _FLAT))
        self._note(flat, map(sys.getsizeof, flat), map(sys.getsizeof, flat), repeat(()), True)
        for base, newest_first in _CONTAINERS:
            containers, left = self._split(left, _are(left, base))
            items = newest_first(containers)
            self._note(containers, map(base.__sizeof__, containers), map(base.__len__, containers), items)
        if numpy := loaded_numpy():
            arrays, left = self._split(left, _are(left, numpy.ndarray))
            slots = vars(numpy.ndarray)
            bases = map(repeat, map(slots["base"].__get__, arrays), repeat(1))
            self._note(arrays, map(slots["__sizeof__"], arrays), map(slots["nbytes"].__get__, arrays), bases, True)
        referents = read.hold(map(gc.get_referents, left))
        sizes = map(_OBJECT_HEADER.__add__, map(_basic_size, map(type, left)))
        self._note(left, sizes, map(len, referents), referents)

    def _split(self, objects: Column, tests: Iterable[object]) -> tuple[Column, Column]:
        """Those whose test is true, and the others."""
        read = self._read
        results = read.keep(tests)
        return read.hold(compress(objects, results)), read.hold(compress(objects, map(not_, results)))

    def _note(
        self,
        objects: Column,
        sizes: Iterable[int],
        lengths: Iterable[int],
        parts: Iterable[Any],
        is_buffer: bool = False,
    ) -> None:
        read = self._read
        counts = read.keep(lengths)
        sampled = read.hold(map(list, map(islice, parts, map(_WHOLE.get, counts, repeat(_SAMPLED)))))
        self._next.append(sampled)
        numbers, kinds = read.keep(map(id, objects)), read.keep(_kinds(objects))
        part_numbers = read.keep(map(list, map(map, repeat(id), sampled)))
        self._tables.append((is_buffer, [numbers, kinds, read.keep(sizes), counts, part_numbers]))


def _kinds(objects: Column) -> Iterator[str]:
    """A class's name may be an instance of a subclass of `str`, with a `__hash__` of its own."""
    return map(str.__str__, map(class_name, map(type, objects)))


def _are(objects: Column, base: type | tuple[type, ...]) -> Iterator[bool]:
    """`base` has no metaclass of its own, so no code of the job's is asked."""
    return map(issubclass, map(type, objects), repeat(base))


# The methods of the base class are used, since a subclass may have its own. The newest items tell what is being added.
_CONTAINERS: list[tuple[Any, Callable[[Column], Iterable[Any]]]] = [
    (dict, lambda dicts: map(reversed, map(dict.values, dicts))),
    (list, lambda lists: map(list.__reversed__, lists)),
    (tuple, lambda tuples: map(tuple.__iter__, tuples)),
    (set, lambda sets: map(set.__iter__, sets)),
    (frozenset, lambda sets: map(frozenset.__iter__, sets)),
    (deque, lambda queues: map(deque.__reversed__, queues)),
]
