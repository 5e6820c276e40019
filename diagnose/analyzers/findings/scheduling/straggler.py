"""One task far longer than its peers holds up the rest."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import MOST_EXAMINED
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.scheduling._plain_python import add_processes
from diagnose.analyzers.graphs.uneven import uneven_partitions
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import waits_to_borrow
from diagnose.analyzers.timeline.series import merged
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Task

ENTRY = Entry(
    id="straggler",
    order=5,
    gist="one task far longer than its peers holds up the rest",
    meaning="A batch is done only when its last task is. If one input is much larger than the others, one core works "
    "on it while the rest wait.",
    recognised="Cores idle while a task runs that is at least three times as long as the typical one of its kind, "
    "or that works on the only partition.",
    per_stage=True,
    if_no_gain=add_processes,
)

_LATE_START = 0.3  # Of its own duration: starting it first would save at least that much.


def find(view: View) -> Iterator[Finding]:
    shape = view.shape
    if not shape.stragglers or view.peak_lanes < 2 or waits_to_borrow(view):
        return
    task = max(
        shape.stragglers[:MOST_EXAMINED], key=lambda each: float(view.between(shape.straggling, each.start, each.end))
    )
    if cause := uneven_partitions(view, task):
        finding = ENTRY.loss(view, shape.straggling, cause.fix.remedy, cause.title, cause.evidence, cause.fix.advice)
        finding.workers = [task.worker]
        yield finding
        return
    group = view.run.groups[task.group]
    took = f"{'took' if task.finished else 'has been running for'} {seconds(task.end - task.start)}"
    evidence = [
        f"One `{group.name}` task {took}, where a typical one takes {seconds(shape.peer_s)}. "
        "The other workers ran out of work and waited for it."
    ]
    if not task.finished and (line := own_line(view.stack(view.run.workers[task.worker].last_stack))):
        evidence.append(f"It was last seen at {short(line)}.")
    if len(shape.stragglers) > 1:
        evidence.append(f"{counted(len(shape.stragglers), 'task')} in all were several times longer than their peers.")
    waited_s = task.start - _start_of_round(view, task)
    code = ""
    if group.items > group.count > 0:
        remedy = Remedy("smaller-chunks", "long-tasks", group.place, 1)
        prose = (
            f"Each task is a chunk of about {group.items // group.count:,} items, and the slow items share a chunk. "
            "Send smaller chunks, the slowest items first."
        )
    elif waited_s > _LATE_START * (task.end - task.start):
        remedy = Remedy("longest-first", "late-start", group.place)
        prose = "It started late. Submit the largest inputs first, or cut them into pieces of the usual size."
        code = "items = sorted(items, key=len, reverse=True)"
    else:
        remedy = Remedy("split", "long-tasks", group.place)
        prose = "Cut the largest inputs into pieces of the usual size, so that several workers can share them."
    advice = advise(view.engine, prose, remedy, code)
    finding = ENTRY.loss(view, shape.straggling, remedy, "One long task holds up the rest", evidence, advice)
    finding.workers = [task.worker]
    yield finding


def _start_of_round(view: View, task: Task) -> float:
    """Work that was submitted only after all earlier tasks had ended could not have come before them."""
    submitted = view.submission_times
    busy = merged(((each.start, each.end) for each in view.tasks_by_group[task.group]), margin=0.0)
    began = busy[0][0]
    for (_, ended), (resumed, _) in pairwise(busy):
        if resumed <= task.start and bisect_left(submitted, ended) < bisect_left(submitted, resumed):
            began = resumed
    return began
