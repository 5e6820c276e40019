"""One task far longer than its peers holds up the rest."""

import ast
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import MOST_EXAMINED
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.scheduling._plain_python import add_processes
from diagnose.analyzers.graphs.uneven import uneven_partitions
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.slips import BatchLoop, batch_loop, pauses_to_retry, waits_to_borrow
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import merged
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import READY_STATES, State, Task
from diagnose.recording.place import Place

ENTRY = Entry(
    id="straggler",
    order=5,
    gist="one task far longer than its peers holds up the rest",
    meaning="A batch is done only when its last task is. If one input is much larger than the others, one core works "
    "on it while the rest wait.",
    recognised="Cores idle while a task runs that is at least three times as long as the typical one of its kind "
    "(twice, where each worker has one task), or that works on the only partition. Where a loop hands out the items in "
    "batches, the advice is for the loop.",
    per_stage=True,
    if_no_gain=add_processes,
)

_LATE_START = 0.3  # Of its own duration: starting it first would save at least that much.
_MOSTLY = 0.7  # Of a task's time. The ledger's buckets blur its edges.
_RUNAWAY = 1_000  # Times a typical task. A longer text alone would hardly explain that.
_BATCHES = 4  # With fewer, the long task itself costs most of the time.
_PATIENCE = 5  # Times a typical wait: a timeout that hardly any sound call reaches.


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
    waits = _waits(view, task)
    if waits and pauses_to_retry(view):
        return
    group = view.run.groups[task.group]
    took = f"{'took' if task.finished else 'has been running for'} {seconds(task.end - task.start)}"
    evidence = [
        f"One `{group.name}` task {took}, where a typical one takes {seconds(shape.peer_s)}. "
        "The other workers ran out of work and waited for it."
    ]
    if not task.finished and (line := own_line(view.stack(view.run.workers[task.worker].last_stack))):
        evidence.append(f"It was last seen at {short(line)}.")
    elif line := _busiest_line(view, task, *(["io"] if waits else READY_STATES)):
        evidence.append(f"It {'waited' if waits else 'worked'} mostly at {short(line)}.")
    if len(shape.stragglers) > 1:
        evidence.append(f"{counted(len(shape.stragglers), 'task')} in all were several times longer than their peers.")
    rounds = _rounds(view, task)
    if len(rounds) >= _BATCHES and (batches := batch_loop(view, group.place)):
        yield _in_batches(view, batches, evidence)
        return
    are_few = len(rounds) >= _BATCHES and group.count < PIECES_PER_LANE * view.peak_lanes * len(rounds)
    if are_few and _are_passes_independent(view, group.place):
        evidence.append("Each pass of the loop waits for its slowest task before the next pass hands out more.")
        remedy = Remedy("submit-together", "rounds", group.place)
        advice = "Hand over the calls of all passes first, and collect the results afterwards."
        yield ENTRY.loss(view, shape.straggling, remedy, "Each batch waits for its slowest task", evidence, advice)
        return
    waited_s = task.start - max(start for start in rounds if start <= task.start)
    code = ""
    if line and _matches_a_pattern(view, line) and task.end - task.start > _RUNAWAY * shape.peer_s:
        remedy = Remedy("mend-pattern", "long-tasks", line)
        prose = (
            "On this input the regular expression tries every way to split the text. Look for a repeat inside a "
            "repeat, such as `(a+)+` or `(\\w+\\s?)*`, and write it so that the text can match in only one way."
        )
    elif group.items > group.count > 0:
        remedy = Remedy("smaller-chunks", "long-tasks", group.place, 1)
        prose = (
            f"Each task is a chunk of about {group.items // group.count:,} items, and slow items may share one. "
            "Send smaller chunks, the slowest items first. An item that is this slow by itself must be cut up."
        )
    elif waited_s > _LATE_START * (task.end - task.start):
        remedy = Remedy("longest-first", "late-start", group.place)
        prose = "It started late. Submit the largest inputs first, or cut them into pieces of the usual size."
        code = "items = sorted(items, key=len, reverse=True)"
    elif waits:
        remedy = Remedy("limit-wait", "long-tasks", group.place)
        prose = (
            "It waited on disk, network or sleep. If its input is larger than the others, cut that into pieces of the "
            f"usual size. Else give the call a timeout of about {seconds(_PATIENCE * shape.peer_s)}, and try again."
        )
    elif group.count == view.peak_lanes and not (view.engine.has_graph or handout_at(view, group.place)):
        remedy = Remedy("deal-out", "long-tasks", group.place)
        prose = (
            f"Each worker gets one fixed share, and the shares are not equal work. Deal the items out in turn, so that "
            f"worker `k` takes `items[k::{group.count}]`. Or hand a pool many small tasks."
        )
    else:
        remedy = Remedy("split", "long-tasks", group.place)
        prose = "Cut the largest inputs into pieces of the usual size, so that several workers can share them."
    advice = advise(view.engine, prose, remedy, code)
    finding = ENTRY.loss(view, shape.straggling, remedy, "One long task holds up the rest", evidence, advice)
    finding.workers = [task.worker]
    yield finding


def _are_passes_independent(view: View, place: Place | None) -> bool:
    """The line hands out work in each pass of a `for` statement, and that differs only by the loop's variable."""
    handout = handout_at(view, place)
    iteration = handout.iteration if handout else None
    if not (handout and iteration and isinstance(iteration.node, ast.For) and len(handout.statement.loops) == 1):
        return False
    variables = names_in(iteration.variable, ast.Store)
    changing = (iteration.changing_names | filled_by(iteration.node)) - variables
    given = {name for each in [*handout.call.node.args, *handout.call.node.keywords] for name in names_in(each)}
    return not iteration.can_stop_early and changing.isdisjoint(given) and not variables.isdisjoint(given)


def _matches_a_pattern(view: View, line: Place) -> bool:
    statement = statement_at(view.run, line)
    call = statement.call("match", "fullmatch", "search", "findall", "sub") if statement else None
    made = statement.definition(call.receiver) if statement and call else None
    return call is not None and (call.receiver == "re" or bool(made and made.call("compile")))


def _waits(view: View, task: Task) -> bool:
    worker = view.run.workers[task.worker]
    waited_s, ready_s = (
        float(view.between(view.state_of([worker], *states), task.start, task.end)) for states in (["io"], READY_STATES)
    )
    return waited_s > _MOSTLY * (waited_s + ready_s)


def _busiest_line(view: View, task: Task, *states: State) -> Place | None:
    """None unless one line has most of the task's time."""
    lines = Totals.of(
        (own_line(view.stack(sample.stack)), float(view.between(view.sum([sample.when]), task.start, task.end)))
        for sample in view.run.workers[task.worker].samples
        if sample.state in states
    )
    return next((line for line, held_s in lines.most_common(1) if held_s > _MOSTLY * sum(lines.values())), None)


def _rounds(view: View, task: Task) -> list[float]:
    """When each began. Work that was submitted only after all earlier tasks had ended could not come before them."""
    submitted = view.submission_times
    busy = merged(((each.start, each.end) for each in view.tasks_by_group[task.group]), margin=0.0)
    pauses = ((ended, resumed) for (_, ended), (resumed, _) in pairwise(busy))
    return [busy[0][0], *(end for start, end in pauses if bisect_left(submitted, start) < bisect_left(submitted, end))]


def _in_batches(view: View, batches: BatchLoop, evidence: list[str]) -> Finding:
    loop, statement, whole, batch = batches
    evidence.append(f"The loop at {short(loop.place)} starts no task of a batch before all of the last one have ended.")
    advice = "If the batches are there to save memory, make them ten times larger. Else drop the loop"
    if handout_at(view, statement.place):
        advice += f", and hand over all of `{whole}` at once. Each worker takes the next item when it is free."
        if batch:
            line = statement.with_all_replaced(dict.fromkeys(batch, whole))
            advice += f"\n{line}"
    else:
        advice += (
            f", and give `{whole}` to a pool of {view.peak_lanes}. Each worker takes the next item when it is free."
        )
    remedy = Remedy("drop-batches", "rounds", statement.place, subject=whole)
    return ENTRY.loss(view, view.shape.straggling, remedy, "Each batch waits for its slowest task", evidence, advice)
