"""From samples to the lines of code that hold the time."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import State, Thread, Worker
from diagnose.recording.place import Place

_TELLING_SHARE = 0.05  # A line that holds less of the time does not explain it.


def own_line(stack: list[Place]) -> Place | None:
    """The user's innermost line, named after the function around it if it is in a comprehension."""
    own = [place for place in stack if place.user]
    if not own:
        return None
    named = [place for place in own if not place.function.endswith(("comp>", "<genexpr>"))]
    return Place(own[-1].file, own[-1].line, (named or own)[-1].function, True)


def seconds_by_stack(owners: Iterable[Worker | Thread], *states: State) -> Totals[int]:
    samples = (sample for owner in owners for sample in owner.samples if sample.state in states)
    return Totals.of((sample.stack, sample.seconds) for sample in samples)


def seconds_by_line(view: Timeline, owners: Iterable[Worker | Thread], *states: State) -> Totals[Place]:
    by_stack = seconds_by_stack(owners, *states)
    return Totals.of((line, seconds) for stack, seconds in by_stack.items() if (line := own_line(view.stack(stack))))


def callee_at(view: Timeline, owners: Iterable[Worker | Thread], line: Place) -> str:
    """The function that a line spends the most time in; empty if that is compiled code, or the line itself."""
    callees: Totals[str] = Totals()
    for sample in (sample for owner in owners for sample in owner.samples if sample.state in ("compute", "io")):
        stack = view.stack(sample.stack)
        for caller, callee in pairwise([*stack, None]):
            is_here = caller and (caller.file, caller.line) == (line.file, line.line)
            # A comprehension is a frame of its own on the same line.
            if is_here and not (callee and callee.function.startswith("<")):
                callees[callee.function if callee else ""] += sample.seconds
    return callees.most_common(1)[0][0] if callees else ""


def hottest_line(view: Timeline, *states: State) -> Place | None:
    """Where the lanes spend these states; if no line of the user's is there, the line that submitted the tasks."""
    lines = seconds_by_line(view, view.lane_owners, *states).most_common(1)
    if lines and lines[0][1] >= _TELLING_SHARE * view.total(*states):
        return lines[0][0]
    return view.main_place


def time_at(view: Timeline, line: Place) -> Array:
    """When lanes or drivers were at a line, or in a call from it. If no sample caught it, when they were near it."""
    owners: list[Worker | Thread] = [*view.run.workers, *view.drivers]
    samples = [sample for owner in owners for sample in owner.samples]
    places = {
        stack: [place for place in view.stack(stack) if (place.file, place.function) == (line.file, line.function)]
        for stack in {sample.stack for sample in samples}
    }
    at_line = [sample for sample in samples if any(place.line == line.line for place in places[sample.stack])]
    in_function = [sample for sample in samples if places[sample.stack]]
    return sum((over_time(view, sample) for sample in at_line or in_function), np.zeros(view.n))


def short(place: Place) -> str:
    return f"{PurePath(place.file).name}:{place.line}"
