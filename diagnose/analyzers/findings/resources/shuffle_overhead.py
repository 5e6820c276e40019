"""A join, sort or rechunk moves data that need not move."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.graphs.bag_groups import needless_grouping
from diagnose.analyzers.graphs.needless_moves import needless_move
from diagnose.analyzers.timeline.graph import moves_data
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import Task
from diagnose.recording.operations import Part

ENTRY = Entry(
    id="shuffle-overhead",
    order=13,
    gist="a join, sort or rechunk moves data that need not move",
    meaning="To merge, sort or rechunk, every partition is cut into pieces, and each piece is sent to another "
    "partition. That is called a shuffle, and it often takes longer than the work that it is done for.",
    recognised="Much time goes to the tasks of a shuffle, and the job could do without it: one table of a merge is "
    "small, nothing uses the order or the new chunks, the array could be made with them, or a bag's groups are only "
    "added up. A needed shuffle is not reported.",
    fix="Put a small table in one partition before you merge. Sort or set an index only for a step that needs it. "
    "Give arrays the chunks that they need where they are made.",
    effects=("communication-overhead", "scheduler-overhead", "io-bound", "starvation", "straggler", "gil-contention"),
    since_revision=2,
    on_any_machine=True,
    per_stage=True,
)

_ALL_MOVING = (*graph_calls.SORT, *graph_calls.JOIN)  # Their other steps only prepare the shuffle, or tidy up.
_JOIN_ITSELF = 0.2  # Of a merge's time. It is joined in the tasks that unpack the shuffle, and that part stays.
_DISPATCH_S = 0.0005  # A shuffle by tasks makes many tiny ones, each of which costs about this beside its own time.


def find(view: View) -> Iterator[Finding]:
    for index, parts in view.graph.parts.items():
        if grouping := needless_grouping(view, index):
            found, lost = grouping
            yield ENTRY.loss(view, lost, found.fix.remedy, found.title, found.evidence, found.fix.advice)
        if not any(moves_data(part) for _, part in parts) or not (cause := needless_move(view, index)):
            continue
        call = view.graph[index].call
        moving = [(task, part) for task, part in parts if moves_data(part) or call in _ALL_MOVING]
        lost = _lost(view, moving)
        kept = _JOIN_ITSELF if call in graph_calls.JOIN else 0.0
        fix = cause.fix.saving(float(lost.sum()) * (1 - kept))
        count = round(sum({id(task): task.weight for task, _ in moving}.values()))
        task_s = sum(part.seconds * task.weight for task, part in moving)
        share = percent(min(task_s / max(view.task_s, 1e-9), 1))
        cost = f"That took {counted(count, 'task')} and {seconds(task_s)}, {share} of this stage's task time."
        finding = ENTRY.loss(view, lost, fix.remedy, cause.title, [*cause.evidence, cost], fix.advice)
        finding.place = cause.place or finding.place
        yield finding


def _lost(view: View, moving: list[tuple[Task, Part]]) -> Array:
    """The wall time that goes to these steps in each bucket."""
    tasks = view.run.tasks
    own_s = sum((part.seconds + _DISPATCH_S / len(task.parts)) * task.weight for task, part in moving)
    whole_s = sum((task.end - task.start + _DISPATCH_S) * task.weight for task in tasks)
    # Idle lanes and the moving of bytes belong to the tasks that run meanwhile, in proportion.
    lost_s = own_s / max(whole_s, 1e-9) * (max(task.end for task in tasks) - tasks[0].start)
    during = view.alive(moving[0][0].start, max(task.end for task, _ in moving))
    return during * min(lost_s / max(float(during.sum()), 1e-9), 1.0)
