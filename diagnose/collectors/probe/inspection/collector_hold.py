"""Keeps garbage collections out of the probe's thread. One would run the job's finalizers, where Tk and SQLite fail.

The thresholds are out of reach whenever the thread runs bytecode or makes an object. From Python 3.12 on, a collection
may be due already when the thread wakes, and the next bytecode would start it. So, as in an `AtomicRead`, the steps
are lazy iterators over functions written in C, and one call both waits and raises the thresholds.
"""

from __future__ import annotations

import gc
from _operator import add, mul
from collections.abc import Callable, Iterator
from itertools import chain, repeat, starmap
from typing import Any

from .atomic import call_once, calls, collector_pause

# Above each generation's count. Hardly any job makes a million objects during a sample, and yet its garbage is
# collected if the thread should get stuck. The older generations count collections, so they need no room.
_ROOM = (1_000_000, 0, 0)


class CollectorHold:
    def __init__(self) -> None:
        self._replaced: list[dict[int, int]] = [{} for _ in _ROOM]
        """For each generation, the job's threshold under the one that we have put in its place."""
        now = calls(gc.get_threshold)
        own: Iterator[Any] = map(map, repeat(dict.get), repeat(self._replaced), now, now)
        self.jobs_thresholds: Callable[[], tuple[int, ...]] = map(tuple, own).__next__
        """What `gc.get_threshold` would give without us. The job may set them during a hold."""

    def beginning(self) -> Iterator[object]:
        """The steps that begin the hold. They run when they are iterated over, and each yields None."""
        own: list[int] = []
        held: list[int] = []
        out_of_reach = map(add, chain.from_iterable(call_once(gc.get_count)), _ROOM)
        raised = map(mul, map(max, own, out_of_reach), map(bool, own))  # A threshold of 0 means never.
        pause, resume = collector_pause()
        return chain(
            pause,
            map(own.extend, call_once(self.jobs_thresholds)),
            map(held.extend, (raised,)),
            map(dict.__setitem__, self._replaced, held, own),
            starmap(gc.set_threshold, (held,)),
            resume,
        )

    def end(self) -> None:
        any(self._ending())

    def lift_for(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Calls a builtin that blocks, and lets the job collect in the meantime."""
        results: list[Any] = []
        call, beginning = map(results.append, starmap(function, (arguments,))), self.beginning()
        try:
            any(chain(self._ending(), call, beginning))
        finally:
            any(beginning)
        return results[0]

    def _ending(self) -> Iterator[object]:
        return chain(starmap(gc.set_threshold, call_once(self.jobs_thresholds)), map(dict.clear, self._replaced))
