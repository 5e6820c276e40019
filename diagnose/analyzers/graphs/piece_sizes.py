"""Chunks and partitions that are too small for the scheduler, or too large for a worker's memory."""

import math

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.graphs.cause import Cause, name_of, piece_word
from diagnose.analyzers.graphs.resizing import LARGEST_PIECE_BYTES, resize
from diagnose.analyzers.remedy import PIECES_PER_LANE
from diagnose.analyzers.timeline.graph import chooses_partitions
from diagnose.analyzers.words import counted, size

_SMALLEST_GAIN = 2  # Times fewer pieces. Less is not worth an edit.
_AMPLE_BYTES = 10e6  # Tiny tasks are mostly overhead themselves, so their time understates how much they can hold.
_COPIES = 8  # A task holds its input, its result and temporaries, and Dask spills from 60% of the limit.


def too_small(view: View, factor: float) -> Cause | None:
    """`factor`: how many times longer the tasks should be."""
    graph = view.graph
    if not graph.task_counts:
        return None
    busiest = graph.task_counts.most_common(1)[0][0]
    choosers = [index for index in graph.upstream(busiest) if chooses_partitions(graph[index])]
    if not choosers:
        return None
    index = max(choosers, key=graph.pieces)
    now, total = graph.pieces(index), graph.bytes(index)
    wanted = min(now / factor, total / _AMPLE_BYTES) if total else now / factor
    wanted = max(wanted, PIECES_PER_LANE * view.peak_lanes, (total or 0) / LARGEST_PIECE_BYTES)
    if now < _SMALLEST_GAIN * wanted:
        return None
    word = piece_word(graph[index])
    fix = resize(view, index, math.ceil(wanted)).removing("dispatch")
    return Cause(f"The {word}s are too small", [_cut_into(view, index)], fix)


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
