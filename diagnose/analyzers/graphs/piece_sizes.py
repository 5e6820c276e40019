"""Chunks and partitions that are too small for the scheduler, or too large for a worker's memory."""

import math

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs.cause import Cause, name_of, piece_word
from diagnose.analyzers.graphs.resizing import LARGEST_PIECE_BYTES, resize
from diagnose.analyzers.remedy import PIECES_PER_LANE
from diagnose.analyzers.timeline.graph import chooses_partitions
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.operations import Operation

_SMALLEST_GAIN = 2  # Times fewer pieces. Less is not worth an edit.
_AMPLE_BYTES = 10e6  # Tiny tasks are mostly overhead themselves, so their time understates how much they can hold.
_MANY_PARTITIONS, _TINY_BYTES = 50, 500e3  # With fewer or larger ones, the fixed costs are a small part.
_SLOWEST_BYTES_PER_S = 20e6  # Of parsing text, which is the slowest of the common steps.
_MOST_FIXED_S = 0.01  # What a step takes beyond this is work of some kind.
_MOSTLY_FIXED = 0.3  # Of the task time. The estimate is rough, so less is not trusted.
_COPIES = 8  # A task holds its input, its result and temporaries, and Dask spills from 60% of the limit.


def too_small(view: View, factor: float) -> Cause | None:
    """`factor`: how many times longer the tasks should be."""
    graph, index = view.graph, _finest(view)
    if index is None:
        return None
    now, total = graph.pieces(index), graph.bytes(index)
    wanted = min(now / factor, total / _AMPLE_BYTES) if total else now / factor
    wanted = max(wanted, PIECES_PER_LANE * view.peak_lanes, (total or 0) / LARGEST_PIECE_BYTES)
    if now < _SMALLEST_GAIN * wanted:
        return None
    word = piece_word(graph[index])
    fix = resize(view, index, math.ceil(wanted)).removing("dispatch")
    return Cause(f"The {word}s are too small", [_cut_into(view, index)], fix)


def mostly_fixed_cost(view: View) -> tuple[Cause, Array] | None:
    """Each call of pandas takes milliseconds however few rows it gets, and inside a task that looks like work.

    With the wall time that it costs in each bucket.
    """
    graph, index = view.graph, _finest(view)
    if index is None or graph[index].rows is None or graph.pieces(index) < _MANY_PARTITIONS:
        return None
    usual = (graph.bytes(index) or math.inf) / graph.pieces(index)
    if usual > _TINY_BYTES or not (cause := too_small(view, 1.0)):
        return None
    # Joining the partitions once they are read does not make the reading cheaper.
    spared = [each for each in graph.downstream(index) if each != index or cause.fix.remedy.action == "set-option"]
    steps = [step for each in spared if _is_the_librarys(graph[each]) for step in graph.parts.get(each, [])]
    beyond = ((task, part.seconds - max(part.bytes or 0, usual) / _SLOWEST_BYTES_PER_S) for task, part in steps)
    fixed_s = sum(min(max(extra, 0.0), _MOST_FIXED_S) * task.weight for task, extra in beyond)
    if fixed_s < _MOSTLY_FIXED * view.task_s:
        return None
    lost = view.losses.series("dispatch") + view.busy_lanes * min(fixed_s / view.task_s, 1) / view.peak_lanes
    evidence = (
        f"Each step costs some milliseconds however few rows it gets. That took about {seconds(fixed_s)} of the "
        f"{seconds(view.task_s)} that {counted(view.task_count, 'task')} ran."
    )
    return Cause(cause.title, [*cause.evidence, evidence], cause.fix.saving(float(lost.sum()))), lost


def _finest(view: View) -> int | None:
    """The operation that chose to have the most partitions, of those behind the most tasks."""
    graph = view.graph
    before = [each for index, _ in graph.task_counts.most_common(1) for each in graph.upstream(index)]
    return max((index for index in before if chooses_partitions(graph[index])), key=graph.pieces, default=None)


def _is_the_librarys(operation: Operation) -> bool:
    """A function of the user's may well be slow on little data."""
    return not operation.uses and operation.call not in graph_calls.RUN_USER_CODE


def too_large(view: View, bytes_per_lane: float) -> Cause | None:
    graph = view.graph
    choosers = {each for index in graph.seconds for each in graph.trunk(index) if chooses_partitions(graph[each])}
    sizes = {index: (graph.bytes(index) or 0) / max(graph.pieces(index), 1) for index in choosers}
    index = max(sizes, key=lambda each: sizes[each], default=None)
    if index is None or sizes[index] * _COPIES < bytes_per_lane:
        return None
    fitting = min(bytes_per_lane / _COPIES / _SMALLEST_GAIN, LARGEST_PIECE_BYTES)
    fix = resize(view, index, math.ceil((graph.bytes(index) or 0) / fitting)).removing("spill")
    evidence = f"{_cut_into(view, index)} A task needs several at once, and each thread has {size(bytes_per_lane)}."
    return Cause(f"The {piece_word(graph[index])}s are too large for the workers' memory", [evidence], fix)


def _cut_into(view: View, index: int) -> str:
    operation, pieces, total = view.graph[index], view.graph.pieces(index), view.graph.bytes(index)
    each = f" of {size(total / max(pieces, 1))}" if total else ""
    return f"This line cuts {name_of(view, operation, 'the data')} into {counted(pieces, piece_word(operation))}{each}."
