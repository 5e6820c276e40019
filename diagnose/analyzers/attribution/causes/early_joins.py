"""A loop that waits for each process or thread right after it starts it."""

from typing import NamedTuple

from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.timeline import Timeline

_BLURRED = 1.2  # Lanes at once. Samples see a thread end and the next begin only roughly.
_LEAST_WORKERS = 4  # Fewer are steps of the job, which may well depend on each other.


class EarlyJoin(NamedTuple):
    statement: Statement
    worker: str
    """The job's name for the process or thread."""


def early_join(view: Timeline) -> EarlyJoin | None:
    is_one_by_one = view.peak_lanes == 1 or view.lanes.sum() < _BLURRED * view.widths[view.lanes > 0].sum()
    if not is_one_by_one or len(view.run.workers) < _LEAST_WORKERS:
        return None
    waits = seconds_by_line(view, view.drivers, "queue_wait").most_common(1)
    statement = statement_at(view.run, waits[0][0]) if waits else None
    joining = statement.call("join") if statement else None
    if not (statement and joining and statement.loops) or joining.node.args or joining.node.keywords:
        return None
    earlier = statement.previous
    while earlier and earlier.text != f"{joining.receiver}.start()":
        earlier = earlier.previous
    return EarlyJoin(statement, joining.receiver) if earlier else None
