"""Puts a lane's wait for work before its first task of a window and after its last, where it took place.

Spread evenly, it would blur the edges of every stage by up to a window's length.
"""

from collections.abc import Iterator, Sequence

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import FINEST_S
from diagnose.collectors.probe.wire import ThreadWindow

Span = tuple[float, float]


def busy_span(lanes: Sequence[ThreadWindow], offset: float) -> Span | None:
    """From the start of their first task to the end of their last. None if there is none, or only a sample of them."""
    spans = []
    for lane in lanes:
        if len(lane.tasks) < sum(sums.count for sums in lane.groups):
            return None
        spans += [(start, end) for _, start, end, _ in lane.tasks]
        if lane.running:
            spans.append((lane.running[1], float("inf")))
    if not spans:
        return None
    return min(start for start, _ in spans) + offset, max(end for _, end in spans) + offset


def placed(
    window: Span, charges: list[Charge], busy: Span | None, lanes: int = 1
) -> Iterator[tuple[float, float, list[Charge]]]:
    """The parts of `window`, each with its share of `charges`."""
    start, end = window
    before, after = (max(busy[0] - start, 0.0), max(end - busy[1], 0.0)) if busy else (0.0, 0.0)
    if any(charge.state == "startup" and charge.seconds for charge in charges):
        before = 0.0  # A worker starts before it waits.
    waits = [charge for charge in charges if charge.state == "queue_wait"]
    waited_s = sum(charge.seconds for charge in waits) / lanes
    # Pickling and moving data also lie outside the tasks, and keep their room next to them.
    outside_s = min(before + after, waited_s, end - start)
    if outside_s < FINEST_S:
        yield start, end, charges
        return
    before, after = (seconds * outside_s / (before + after) for seconds in (before, after))
    others = [charge for charge in charges if charge.state != "queue_wait"]
    yield start, start + before, _scaled(waits, before / waited_s)
    yield start + before, end - after, others + _scaled(waits, 1 - outside_s / waited_s)
    yield end - after, end, _scaled(waits, after / waited_s)


def _scaled(charges: list[Charge], share: float) -> list[Charge]:
    return [charge._replace(seconds=charge.seconds * share) for charge in charges if share > 0]
