"""A join, sort or rechunk moves data that need not move."""

from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.graphs.needless_moves import needless_move
from diagnose.analyzers.timeline.graph import moves_data
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.words import counted, percent, seconds

ENTRY = Entry(
    id="shuffle-overhead",
    order=13,
    gist="a join, sort or rechunk moves data that need not move",
    meaning="To merge, sort or rechunk, Dask cuts every partition into pieces and sends each piece to another "
    "partition. That is called a shuffle, and it often takes longer than the work that it is done for.",
    recognised="Much time goes to the tasks of a shuffle, and the job could do without it: one table of a merge is "
    "small, nothing uses the order or the new chunks, or the array could be made with them. A needed shuffle is "
    "not reported.",
    fix="Put a small table in one partition before you merge. Sort or set an index only for a step that needs it. "
    "Give arrays the chunks that they need where they are made.",
    effects=("communication-overhead", "scheduler-overhead", "io-bound", "starvation", "straggler", "gil-contention"),
    on_any_machine=True,
    per_stage=True,
)

_JOIN_ITSELF = 0.2  # Of a merge's time. It is joined in the tasks that unpack the shuffle, and that part stays.
_DISPATCH_S = 0.0005  # A shuffle by tasks makes many tiny ones, each of which costs about this beside its own time.


def find(view: View) -> Iterator[Finding]:
    for index, parts in view.graph.parts.items():
        if not any(moves_data(part) for _, part in parts) or not (cause := needless_move(view, index)):
            continue
        lost, task_s, count = _cost(view, index)
        kept = _JOIN_ITSELF if view.graph[index].call in graph_calls.JOIN else 0.0
        fix = cause.fix.saving(float(lost.sum()) * (1 - kept))
        cost = f"That took {counted(count, 'task')} and {seconds(task_s)}, {percent(min(task_s / view.task_s, 1))}"
        evidence = [*cause.evidence, f"{cost} of the task time."]
        finding = ENTRY.loss(view, lost, fix.remedy, cause.title, evidence, fix.advice)
        finding.place = cause.place or finding.place
        yield finding


def _cost(view: View, index: int) -> tuple[Array, float, int]:
    """The wall time that goes to it in each bucket, its tasks' time, and their number."""
    is_all_moving = view.graph[index].call in (*graph_calls.SORT, *graph_calls.JOIN)
    tasks = view.own_tasks
    own = np.array(
        [
            sum(
                p.seconds + _DISPATCH_S for p in task.parts if p.operation == index and (is_all_moving or moves_data(p))
            )
            for task in tasks
        ]
    )
    starts, ends, weights = np.array([(task.start, task.end, task.weight) for task in tasks]).T
    whole = ends - starts + _DISPATCH_S
    own = np.minimum(own, whole)
    # Idle lanes and the moving of bytes belong to the tasks that run meanwhile, in proportion.
    share = float(own @ weights / (whole @ weights)) if own.any() else 0.0
    span = view.alive(starts.min(), ends.max())
    during = view.alive(starts[own > 0].min(), ends[own > 0].max()) if own.any() else span * 0
    lost = during * min(share * float(span.sum()) / max(float(during.sum()), 1e-9), 1.0)
    return lost * ratio(view.widths, view.widths), float(own @ weights), round(float(weights @ (own > 0)))
