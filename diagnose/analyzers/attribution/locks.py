"""What workers wait for at a lock, and what its holder does meanwhile."""

from typing import Literal

from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place

_GUARDED_LINES = 10  # A guess at what follows `acquire()`, where no block shows it.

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
    """Whether most of the wait is for a lock inside compiled code, which no line of the job takes."""
    waits = [sample for owner in view.lane_owners for sample in owner.samples if sample.state == "lock_wait"]
    return sum(each.seconds for each in waits if each.is_at_inner_lock) > sum(each.seconds for each in waits) / 2
