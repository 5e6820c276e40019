"""Where every thread stands at one moment, in a form that keeps nothing of the job's alive."""

from __future__ import annotations

import sys
from _operator import attrgetter
from _weakref import ref
from collections.abc import Collection
from itertools import accumulate, chain, compress, islice, repeat
from types import CodeType
from typing import Any

from .atomic import AtomicRead, have_type, look_up

Frame = tuple[ref[CodeType], int]
"""A function's code, and the offset of the instruction that it is at."""

MAX_FRAMES = 20_000
_FUNCTION = frozenset([id(type(lambda: None))])

caller_of = attrgetter("f_back")
code_of = attrgetter("f_code")


class Snapshot:
    def __init__(self, but: Collection[int | None] = ()) -> None:
        """Of all threads `but` those."""
        read = AtomicRead()
        by_thread = read.all_frames()
        read.hold(map(dict.pop, chain.from_iterable(repeat(by_thread)), but, repeat(None)))
        idents = read.keep(chain.from_iterable(by_thread))
        # Breadth first: the innermost frames, then their callers, and so on.
        frames = read.hold(chain.from_iterable(map(dict.values, by_thread)))
        read.extend(frames, islice(filter(None, map(caller_of, frames)), MAX_FRAMES))
        self._has_caller = read.keep(map(bool, map(caller_of, frames)))
        self._codes = read.keep(map(ref, map(code_of, frames)))
        self._offsets = read.keep(map(attrgetter("f_lasti"), frames))
        read.run()
        self.threads = {ident: index for index, ident in enumerate(idents)}
        self._callers = list(accumulate(self._has_caller, initial=len(idents)))

    def top(self, ident: int) -> Frame:
        index = self.threads[ident]
        return self._codes[index], self._offsets[index]

    def stack(self, ident: int) -> list[Frame]:
        """Innermost first."""
        index, stack = self.threads[ident], []
        while index < len(self._codes):
            stack.append((self._codes[index], self._offsets[index]))
            if not self._has_caller[index]:
                break
            index = self._callers[index]
        return stack


def known_threads() -> dict[int, Any]:
    """The table of `threading`, by ident. Its values are the job's."""
    return getattr(sys.modules.get("threading"), "_active", {})


class ThreadFacts:
    """What `threading` knows of a thread."""

    def __init__(self, ident: int) -> None:
        read = AtomicRead()
        threads = read.hold(map(known_threads().get, (ident,)))

        def stored(name: str) -> Any:
            return look_up((object.__getattribute__,), threads, (name,))

        facts = read.keep(chain(stored("_name"), stored("_native_id")))
        read.extend(facts, map(vars(type)["__name__"].__get__, map(type, threads)))
        targets = read.hold(stored("_target"))
        functions = compress(targets, have_type(targets, _FUNCTION))
        read.extend(facts, chain(map(getattr, functions, repeat("__name__")), ("",)))
        read.run()
        self.is_known = bool(facts[0])
        """Not once it has ended, nor before the job has imported `threading`."""
        self.name: str = facts[0] or "MainThread"
        self.native_id: int | None = facts[1]
        self.class_name: str = facts[2]
        self.target_name: str = facts[3]
