"""Who is stuck and where, and what is said of a known cause."""

from itertools import pairwise
from typing import NamedTuple

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.recording.model import Thread, Worker
from diagnose.recording.place import Place

STILL_S = 3.0  # Longer than a pool takes to start or stop.


class Deadlock(NamedTuple):
    remedy: Remedy
    advice: str


class Stuck(NamedTuple):
    """Those that lived to the end."""

    workers: list[Worker]
    drivers: list[Thread]
    helpers: list[Thread]
    """The job's own threads that did too little to count as workers."""
    late: float
    """A thread that was heard after this time still lives."""

    @property
    def owners(self) -> list[Worker | Thread]:
        return [*self.workers, *self.drivers]


def last_line(view: View, owner: Worker | Thread) -> Place | None:
    return own_line(view.stack(owner.last_stack))


def last_statement(view: View, owner: Worker | Thread) -> Statement | None:
    return statement_at(view.run, last_line(view, owner))


def entered(view: View, owner: Worker | Thread) -> Place | None:
    """The library's function that it was last in, just below the user's line."""
    steps = reversed(list(pairwise(view.stack(owner.last_stack))))
    return next((below for above, below in steps if above.user and not below.user), None)


def joins_a_worker(view: View, drivers: list[Thread]) -> bool:
    places = filter(None, (entered(view, driver) for driver in drivers))
    return any(place.function == "join" and "queue" not in place.file for place in places)
