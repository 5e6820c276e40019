"""Loops that take items from an engine's iterator: how long each waits for an item, and how long it works on it."""

from __future__ import annotations

from os import getpid

from ..wire import ConsumerWindow, Line, Window

COUNTS = ("loaders", "passes", "items")
TIMES = ("wait_s", "restart_s", "receive_s", "work_s")
MAX_LOOPS = 100
MAX_ITERATORS = 1_000


class Loop:
    """Its thread only adds to `totals`, and the sampler only reads them."""

    __slots__ = ("facts", "sent", "totals")

    def __init__(self, facts: ConsumerWindow) -> None:
        self.facts = facts
        self.totals = dict.fromkeys(COUNTS + TIMES, 0.0)
        self.sent = self.totals.copy()


class Pass:
    """One run of a loop, from its first item to its last."""

    __slots__ = ("last_item_at", "totals")

    def __init__(self, loop: Loop, starting_s: float) -> None:
        self.totals = loop.totals
        self.last_item_at: float | None = None
        self.totals["passes"] += 1
        self.totals["wait_s"] += starting_s
        self.totals["restart_s"] += starting_s

    def note_wait(self, began: float, ended: float, receiving_s: float, got_item: bool) -> None:
        totals = self.totals
        totals["wait_s"] += ended - began
        if self.last_item_at is None or not got_item:
            totals["restart_s"] += ended - began
        else:
            totals["receive_s"] += receiving_s
        if self.last_item_at is not None:
            totals["work_s"] += began - self.last_item_at
        totals["items"] += got_item
        self.last_item_at = ended if got_item else None


class Consumers:
    def __init__(self) -> None:
        self._pid = getpid()
        self._loops: dict[tuple[Line | None, Line | None, int], Loop] = {}
        self.passes: dict[int, Pass] = {}
        """By the id of the iterator. Each new iterator is entered here, so a reused id does no harm."""

    def begin_pass(self, iterator_id: int, facts: ConsumerWindow, is_new_loader: bool, starting_s: float) -> None:
        self._forget_parent()
        key = facts.place, facts.made_at, facts.producers
        loop = self._loops.get(key) or Loop(facts)
        if len(self._loops) < MAX_LOOPS:
            self._loops[key] = loop
        loop.totals["loaders"] += is_new_loader
        if len(self.passes) >= MAX_ITERATORS:
            del self.passes[next(iter(self.passes))]
        self.passes[iterator_id] = Pass(loop, starting_s)

    def tick(self, elapsed: float) -> None:
        pass

    def add_to(self, window: Window) -> None:
        self._forget_parent()
        for loop in list(self._loops.values()):
            totals = loop.totals.copy()
            if totals != loop.sent:
                loop.facts.growth = {name: totals[name] - sent for name, sent in loop.sent.items()}
                loop.sent = totals
                window.consumers = [*window.consumers, loop.facts]

    def _forget_parent(self) -> None:
        """A forked child has a copy of the loops, which are its parent's to report."""
        if self._pid != getpid():
            self._pid, self._loops = getpid(), {}
