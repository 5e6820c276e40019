"""Tasks too small, or a graph too large, for what each costs to schedule."""

import math
from collections.abc import Iterator

from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import mean_without
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise, api_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.graphs.building import computed_round_by_round, grown_by_loop, many_small_graphs, slow_to_build
from diagnose.analyzers.graphs.intake import slow_intake
from diagnose.analyzers.graphs.piece_sizes import mostly_fixed_cost, too_small
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.words import counted, seconds

ENTRY = Entry(
    id="scheduler-overhead",
    order=6,
    gist="tasks are too small for what each costs to hand out",
    meaning="Handing out a task and collecting its result takes some tens of microseconds in a pool, and about a "
    "millisecond on a cluster. A task that is shorter than that is slower in parallel than in a plain loop.",
    recognised="There are many small tasks, and cores idle while the engine's own code is busy with them. Or a loop "
    "adds so many steps to a graph that building it takes about as long as running it. Or the engine goes through "
    "large data first, to name it, to search it or to take a copy.",
    effects_at_its_call=("gc-overhead",),  # The engine makes several objects for each task.
    count="tasks",
    per_stage=True,
)

_WORK_PER_OVERHEAD = 100  # The advised batch leaves 1% to the overhead.
_MIN_TASKS = 50  # With fewer, what looks like a cost per task is that of starting and stopping.
_OVERHEAD_PER_WORK = 0.25  # Below this, batching gains too little for the rewrite.
_SMALLEST_BATCH = 2  # A batch of one would change nothing.
_CLOCK_STEP_S = 1e-7  # Shorter tasks measure as zero.


def find(view: View) -> Iterator[Finding]:
    if in_graph := slow_intake(view) or slow_to_build(view) or mostly_fixed_cost(view):
        slow, lost = in_graph
        yield ENTRY.loss(view, lost, slow.fix.remedy, slow.title, slow.evidence, slow.fix.advice)
        return
    count, lost = view.task_count, view.losses.series("dispatch")
    if count < _MIN_TASKS or not lost.any():
        return
    group = view.commonest_group
    overhead_s = float(lost.sum()) * view.parallelism / count
    task_s = _typical_s(view)
    # Large enough to dwarf the overhead, yet a few tasks for each worker.
    factor = min(
        _WORK_PER_OVERHEAD * overhead_s / max(task_s, _CLOCK_STEP_S),
        group.count / (PIECES_PER_LANE * view.peak_lanes),
    )
    has_inputs = view.engine.has_graph and any(each.depends_on for each in view.groups)
    has_steps = has_inputs and not handout_at(view, group.place)  # Tasks that the user sends singly have no chunks.
    if has_steps:  # Each call has chunks of its own.
        # A stage can hold the tasks of a call that began before it.
        calls = max([1, *(entry.calls for entry in view.submissions if entry.place == group.place)])
        factor = min(factor, group.count / (PIECES_PER_LANE * view.peak_lanes * calls))
    chunk = _round_down(max(factor, _SMALLEST_BATCH) * max(group.items / group.count, 1))
    if has_steps:
        remedy = Remedy("larger-chunks", "dispatch", group.place, chunk)
        settings = view.engine.say("chunk-settings", "")
        advice = f"Make chunks or partitions about {chunk:,} times larger{settings}, or batch the calls."
    else:
        api = next((entry.api for entry in view.submissions if entry.place == group.place), "")
        if view.uses_threads and api_of(api).threads_ignore_batches:
            api = ""
        remedy = Remedy("batch", "dispatch", group.place, chunk, api)
        by_hand = "batches = [items[i:i + {value}] for i in range(0, len(items), {value})]"
        advice = advise(view.engine, f"Give each task about {chunk:,} items to work through.", remedy, by_hand)
    evidence = [
        f"The job ran {counted(count, 'task')} that take {seconds(task_s)} each. Handing one out and "
        f"collecting its result costs {seconds(overhead_s)}."
    ]
    minor = overhead_s <= _OVERHEAD_PER_WORK * task_s
    longer = _WORK_PER_OVERHEAD * overhead_s / max(task_s, _CLOCK_STEP_S)
    if cause := grown_by_loop(view) or many_small_graphs(view) or too_small(view, longer):
        yield ENTRY.loss(view, lost, cause.fix.remedy, cause.title, cause.evidence + evidence, cause.fix.advice, minor)
        return
    if fix := computed_round_by_round(view):
        remedy, advice = fix.remedy, fix.advice
    yield ENTRY.loss(view, lost, remedy, "Tasks are too small", evidence, advice, minor)


def _typical_s(view: View) -> float:
    """The mean, without stragglers and without a producer, whose whole life is one task."""
    long = {id(task): task for task in view.shape.stragglers}
    if not view.has_worker_per_task:
        long |= {id(task): task for task in view.own_tasks if view.run.workers[task.worker].tasks == 1}
    return mean_without(list(long.values()), view.task_s, view.task_count)


def _round_down(number: float) -> int:
    scale = 10 ** math.floor(math.log10(max(number, 1)))
    return int(max(number, 1) // scale * scale)
