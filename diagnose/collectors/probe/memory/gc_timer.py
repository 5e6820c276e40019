"""Times every garbage collection, with an entry in `gc.callbacks` that runs no bytecode.

In a callback written in Python, a signal's handler could run, and Python would swallow its KeyboardInterrupt. The GIL
could also pass to a thread whose own `gc.collect()` would then do nothing. So, as in an `AtomicRead`, the steps are
lazy iterators over functions written in C. They keep running totals, which take no more room if nobody reads them.
"""

from __future__ import annotations

import gc
import sys
from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from _operator import add, gt, itemgetter, not_, sub
from _thread import get_ident
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from time import perf_counter, thread_time
from typing import Any

from ..inspection.atomic import calls

# From Python 3.12 on a collection starts a moment after it is due, when a few objects may be gone again.
_COUNT_SLACK = 20


class GcTimer:
    def __init__(self) -> None:
        self.latest: dict[str, Any] = {"explicit": False, "threshold": 0, "thread": 0, "ended": 0.0}
        self.latest |= {"began": perf_counter(), "cpu": thread_time()}
        # Of automatic collections, and of explicit ones.
        self.counts, self.seconds, self.cpu_s = [0, 0], [0.0, 0.0], [0.0, 0.0]
        start = _together(
            self._store("threshold", _of_youngest(gc.get_threshold)),
            self._store("explicit", map(not_, self._is_due())),
            self._store("began", calls(perf_counter)),
            self._store("cpu", calls(thread_time)),
        )
        stop = _together(
            self._add_to(self.cpu_s, map(sub, calls(thread_time), self._stored("cpu"))),
            self._store("ended", calls(perf_counter)),
            self._add_to(self.seconds, map(sub, self._stored("ended"), self._stored("began"))),
            self._add_to(self.counts, repeat(1)),
            self._store("thread", calls(get_ident)),
        )
        self._callback = _callback(start, stop)
        self.jobs_callbacks: list[Any] = gc.callbacks

    def install(self, hidden: bool) -> None:
        """`hidden`: the job gets a list of its own as `gc.callbacks`, in which it does not find the timer."""
        if hidden:
            self.jobs_callbacks = vars(sys.modules["gc"])["callbacks"] = gc.callbacks[:]
            gc.callbacks[:] = [_relay(self.jobs_callbacks)]
        gc.callbacks.insert(0, self._callback)

    def reset(self) -> None:
        self.counts[:], self.seconds[:], self.cpu_s[:] = (0, 0), (0.0, 0.0), (0.0, 0.0)

    def is_installed(self) -> bool:
        return id(self._callback) in map(id, gc.callbacks)

    def remove(self) -> None:
        """A relay stays, since the job may hold the list that it serves."""
        if self.is_installed():
            gc.callbacks.remove(self._callback)

    def _is_due(self) -> Iterator[bool]:
        """Whether Python would start a collection by itself now. If it would not, somebody called `gc.collect()`."""
        counts = map(add, _of_youngest(gc.get_count), repeat(_COUNT_SLACK))
        is_full = map(gt, counts, self._stored("threshold"))
        return map(all, zip(calls(gc.isenabled), self._stored("threshold"), is_full, strict=False))

    def _store(self, name: str, values: Iterator[object]) -> Iterator[None]:
        return map(self.latest.__setitem__, repeat(name), values)

    def _stored(self, name: str) -> Iterator[Any]:
        return map(self.latest.__getitem__, repeat(name))

    def _add_to(self, totals: list[Any], amounts: Iterator[Any]) -> Iterator[None]:
        sums = map(add, map(totals.__getitem__, self._stored("explicit")), amounts)
        return map(totals.__setitem__, self._stored("explicit"), sums)


def _relay(jobs_callbacks: list[Any]) -> Any:
    """A callback that appends the job's to Python's list, followed by one that takes them out again.

    Python reads the length of its list anew after each call. So it calls them itself, and reports their errors as ever.
    """
    true_list = gc.callbacks
    added: list[Any] = [None]
    take_out = _together(map(true_list.__delitem__, map(itemgetter(0), repeat(added))))
    put_in = _together(
        map(added.__setitem__, repeat(0), map(slice, map(len, repeat(true_list)), repeat(None))),
        map(true_list.extend, map(chain, repeat(jobs_callbacks), repeat([_callback(take_out, take_out)]))),
    )
    return _callback(put_in, put_in)


def _callback(start: Callable[[object], object], stop: Callable[[object], object]) -> Any:
    """Python calls `callback(phase, info)`. That becomes `getattr(phases, phase, info)`, which takes one step."""
    phases = type("diagnose", (), {"start": property(start), "stop": property(stop)})()
    callback = partial(getattr, phases)
    callback.__name__ = "diagnose"
    return callback


def _together(*steps: Iterator[None]) -> Callable[[object], object]:
    return partial(next, zip(*steps, strict=False))  # type: ignore[no-any-return, unused-ignore]


def _of_youngest(by_generation: Callable[[], tuple[int, ...]]) -> Iterator[int]:
    return map(itemgetter(0), calls(by_generation))
