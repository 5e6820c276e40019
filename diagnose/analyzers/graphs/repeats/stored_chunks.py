"""Chunks that cut across those of the file. A stored chunk is read and unpacked whole, for each chunk that it meets."""

import math

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs.cause import Cause, Fix, name_of
from diagnose.analyzers.graphs.resizing import grown, set_chunks, stored_chunks_of
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import percent, seconds

_LEAST_READS = 1.9  # Of each stored chunk. With fewer, handling the data takes as long as the extra reads.


def split_stored_chunks(view: View) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    graph = view.graph
    for index, read_s in graph.seconds.most_common(len(graph.seconds)):
        operation = graph[index]
        stored = stored_chunks_of(operation)
        if not stored:
            continue
        # Where only a slice is used, most of the chunks that share a stored one are never made.
        reads = math.prod(map(_reads_along, operation.shape, operation.chunks, stored)) * graph.share_made(index)
        if reads < _LEAST_READS:
            continue
        evidence = [
            f"The file holds {name_of(view, operation, 'the data')} in chunks of {_by(stored)}, and this line asks "
            f"for {_by(operation.chunks)}. So each stored chunk is read about {reads:,.0f} times.",
            f"Reading took {seconds(read_s)}, {percent(min(read_s / max(view.task_s, 1e-9), 1))} of all task time.",
        ]
        lost = _while_reading(view, index, read_s) * (1 - 1 / reads)
        fix = _aligned(view, index, stored).saving(float(lost.sum()))
        return Cause("The same parts of a file are read again and again", evidence, fix), lost
    return None


def _reads_along(length: int, chunk: int, stored: int) -> float:
    """Each border between two chunks adds a read, unless the file has a border there too."""
    borders = (length - 1) // chunk - (length - 1) // math.lcm(chunk, stored)
    return 1 + borders / math.ceil(length / stored)


def _while_reading(view: View, index: int, read_s: float) -> Array:
    running = view.during(task for task, _ in view.graph.parts[index])
    lane_s = running * read_s / max(float(running.sum()), 1e-9)
    return np.asarray(np.minimum(lane_s / np.maximum(view.busy_lanes / view.widths, 1), view.widths))


def _aligned(view: View, index: int, stored: list[int]) -> Fix:
    operation = view.graph[index]
    prose = "Ask for whole stored chunks."
    if any(view.graph[each].call in graph_calls.SEE_CHUNKS for each in view.graph.downstream(index)):
        method = "chunk" if operation.axes else "rechunk"
        prose += f" If a later step needs the present ones, make them afterwards with `{method}`."
    as_large = grown(operation.shape, stored, math.prod(operation.chunks) / math.prod(stored))
    return set_chunks(view, operation, as_large, prose)


def _by(lengths: list[int]) -> str:
    return " × ".join(f"{length:,}" for length in lengths)
