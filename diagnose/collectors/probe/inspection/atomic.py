"""Reads the job's objects in a way that the job cannot notice.

A reference of ours would keep a buffer from closing, an array from resizing and a finalizer from running. So none may
exist while the job's code can run, and the GIL can pass to the job between almost any two bytecodes of ours.

An `AtomicRead` runs no bytecode. Its steps are lazy iterators over functions written in C, and one call drives them
all, turns the objects into plain values and drops them again. A step must not call Python code or release the GIL:
so no `==`, `hash`, truth test or `getattr` on an object of unknown type. Nor may it use `zip`, which keeps its last
tuple.
"""

from __future__ import annotations

import gc
import sys
from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from _operator import not_
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, count, repeat, starmap
from typing import Any, Literal

from ..cpython import c_function

_ONE_CALL = ((),)
_audit = c_function("PySys_Audit")


class AtomicRead:
    """The lists that its methods return are empty until `run`, so only lazy iterators may be built on them."""

    def __init__(self) -> None:
        self._steps: list[Iterable[object]] = []
        self._held: list[list[Any]] = []

    def keep(self, values: Iterable[Any]) -> list[Any]:
        """A list of plain values, which outlives the read."""
        column: list[Any] = []
        self.extend(column, values)
        return column

    def hold(self, objects: Iterable[Any]) -> list[Any]:
        """A list of the job's objects, which is emptied before the job runs again."""
        column = self.keep(objects)
        self._held.append(column)
        return column

    def extend(self, column: list[Any], items: Iterable[Any]) -> None:
        """`items` may be drawn from `column` itself, and then include what this step appends."""
        self._steps.append(map(column.extend, (items,)))

    def select(self, column: list[Any], tests: Iterable[object]) -> tuple[list[int], list[Any]]:
        """The positions in `column` whose test is true, and the objects there."""
        positions = self.keep(compress(count(), tests))
        return positions, self.hold(map(column.__getitem__, positions))

    def assign(self, column: list[Any], positions: list[int], items: Iterable[Any]) -> None:
        self._steps.append(map(column.__setitem__, positions, items))

    def stop_unless(self, column: list[Any]) -> None:
        self._steps.append(map(not_, (column,)))

    def all_frames(self) -> list[Any]:
        """A list of one: each thread's innermost frame."""
        if _audit is not None:
            self.keep(_refusal_of_audit_hooks())
        return self.hold(call_once(sys._current_frames))

    def run(self) -> None:
        pause, resume = collector_pause()  # A collection would run the job's finalizers.
        finish = chain(map(list.clear, self._held), resume)
        try:
            # Every step yields None, until one yields True to stop.
            list(map(any, (pause, chain(*self._steps), finish)))
        finally:
            any(finish)


def collector_pause() -> tuple[Iterator[object], Iterator[object]]:
    """The steps that turn the collector off and on again. Without the GIL there are none: the job could see it off."""
    was_enabled: list[bool] = []
    pause = chain(map(was_enabled.append, call_once(gc.isenabled)), call_once(gc.disable))
    resume = starmap(gc.enable, compress(_ONE_CALL, was_enabled))
    return iter(()) if is_free_threaded() else pause, resume


def calls(function: Callable[[], Any]) -> Iterator[Any]:
    return starmap(function, repeat(()))


def call_once(function: Callable[[], Any]) -> Iterator[Any]:
    return starmap(function, _ONE_CALL)


def have_type(objects: Iterable[Any], type_ids: frozenset[int]) -> Iterator[bool]:
    """By id, since hashing a class can run its metaclass."""
    return map(type_ids.__contains__, map(id, map(type, objects)))


class _Attempt(partial):  # type: ignore[misc]
    result = property(partial.__call__)


def look_up(getters: Iterable[Any], owners: Iterable[Any], names: Iterable[str]) -> Iterator[Any]:
    """Each `getter(owner, name)`, or None for an AttributeError: `getattr` is the one way to catch it in C."""
    return map(getattr, map(_Attempt, getters, owners, names), repeat("result"), repeat(None))


def is_free_threaded() -> bool:
    return not getattr(sys, "_is_gil_enabled", lambda: True)()


def obstacle() -> Literal["free-threaded", "audit-hook"] | None:
    """Why the frames of other threads cannot be read safely now."""
    if is_free_threaded():
        return "free-threaded"
    try:
        if _audit is not None:
            next(_refusal_of_audit_hooks())
    except SystemError:
        return "audit-hook"
    return None


def _refusal_of_audit_hooks() -> Iterator[object]:
    """Raises SystemError if the job has an audit hook, which would run its code in the middle of a read.

    Python looks at the format of an event's arguments, a wrong one here, only if there is a hook to call.
    """
    return map(_audit, (b"diagnose",), (b"?",))
