"""Threads that run no tasks, and have stood at one line for as long as the job has."""

from typing import NamedTuple

from diagnose.analyzers.engines import package_of
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Thread
from diagnose.recording.place import Place

_MOST_OF_THE_TIME = 0.5  # A healthy event loop is in a callback now and then.
_SERVICES = {
    "scheduler": "The scheduler",
    "event-loop": "A worker's event loop",
    "feeder": "The thread that sends out the tasks",
    "collector": "The thread that collects the results",
}


class Blocked(NamedTuple):
    who: str
    place: Place
    serves_all: bool
    """It is the engine's, so the whole job waits for it."""


def blocked_threads(view: Timeline, since: float) -> list[Blocked]:
    """The engine's own come first."""
    found = []
    for thread in view.run.threads:
        place = _standing_line(view, thread, since) if thread.role != "main" else None
        if place and thread.role in _SERVICES:
            found.append(Blocked(_SERVICES[thread.role], place, serves_all=True))
        elif place and place.user and "sleep" not in view.source(place):
            found.append(Blocked(f"The thread `{thread.name}`", place, serves_all=False))
    return sorted(found, key=lambda each: not each.serves_all)


def _standing_line(view: Timeline, thread: Thread, since: float) -> Place | None:
    lines: Totals[Place] = Totals()
    for sample in thread.samples:
        if line := _line_of(view.stack(sample.stack)):
            lines[line] += float(view.between(view.sum([sample.when]), since, view.wall_s))
    least_s = _MOST_OF_THE_TIME * (view.wall_s - since)
    return next((line for line, seconds in lines.most_common(1) if seconds > least_s), None)


def _line_of(stack: list[Place]) -> Place | None:
    """None for a thread that idles. The script that runs an event loop is not what blocks it."""
    loop_at = max((depth for depth, place in enumerate(stack) if place.function == "_run_once"), default=None)
    if loop_at is None:
        return own_line(stack)
    callback = stack[loop_at:]
    return own_line(callback) or next((place for place in reversed(callback) if package_of(place)), None)
