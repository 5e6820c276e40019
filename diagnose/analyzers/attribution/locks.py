"""What workers wait for at a lock, and what its holder does meanwhile."""

from itertools import takewhile
from typing import Literal

from diagnose.analyzers.engines import library_in, package_of
from diagnose.analyzers.timeline.stacks import own_line, seconds_by_stack
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

_GUARDED_LINES = 10  # A guess at what follows `acquire()`, where no block shows it.

_TAKING = ("__enter__", "acquire", "wait", "wait_for")
_IN_BARRIER = ("_enter", "_wait", "_release")

Awaited = Literal["lock", "barrier", "signal"]


def awaited(view: Timeline, waiting: Place) -> Awaited:
    """The ledger counts all three as waits for a lock."""
    samples = (sample for worker in view.run.workers for sample in worker.samples if sample.state == "lock_wait")
    stacks = ((view.stack(sample.stack), sample.seconds) for sample in samples)
    kinds = Totals.of((_kind_of(stack), seconds) for stack, seconds in stacks if own_line(stack) == waiting)
    return kinds.most_common(1)[0][0] if kinds else "lock"


def _kind_of(stack: list[Place]) -> Awaited:
    beneath = stack[max(depth for depth, place in enumerate(stack) if place.user) + 1 :]
    if not beneath or beneath[0].function not in ("wait", "wait_for"):
        return "lock"
    return "barrier" if any(place.function in _IN_BARRIER for place in beneath[1:2]) else "signal"


def under_lock(view: Timeline, waiting: Place) -> Totals[tuple[Place, str]]:
    """Time on the lines that the lock guards: the `with` block, or else the rest of the function."""
    held: Totals[tuple[Place, str]] = Totals()
    source = view.run.sources.get(waiting.file, {}).get(waiting.line)
    last = source.block_end if source and source.block_end else waiting.line + _GUARDED_LINES
    for sample in (sample for worker in view.run.workers for sample in worker.samples):
        for place in view.stack(sample.stack) if sample.state in ("compute", "io") else ():
            if (place.file, place.function) == (waiting.file, waiting.function) and waiting.line <= place.line <= last:
                held[place, sample.state] += sample.seconds
    return held


def is_inner_lock(view: Timeline) -> bool:
    """Whether most of the wait is for a lock inside a library, which no line of the job takes."""
    waits = [sample for owner in view.lane_owners for sample in owner.samples if sample.state == "lock_wait"]
    inner = (each for each in waits if each.is_at_inner_lock or _is_taken_by_library(view, each))
    return sum(each.seconds for each in inner) > sum(each.seconds for each in waits) / 2


def _is_taken_by_library(view: Timeline, wait: Sample) -> bool:
    """Among threads, in a call that is not itself the taking of a lock."""
    beneath = list(takewhile(lambda place: not place.user, reversed(view.stack(wait.stack))))
    is_entered = bool(beneath) and beneath[-1].function not in _TAKING
    is_lock = bool(beneath) and beneath[0].function not in ("wait", "wait_for")
    return view.uses_threads and is_entered and is_lock and any(map(package_of, beneath))


def library_under_lock(view: Timeline) -> str | None:
    """The package in which the lanes mostly compute or wait for a lock."""
    by_stack = seconds_by_stack(view.lane_owners, "compute", "lock_wait")
    held = Totals.of((library_in(view.stack(stack)[-1:]), seconds) for stack, seconds in by_stack.items())
    return next((package for package, _ in held.most_common(2) if package), None)
