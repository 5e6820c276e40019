"""Data that fills the workers' memory because it waits for a figure that is computed from all of it."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import size

_FILLING = 0.3  # Of the workers' memory. Less would not have made them spill.
_SMALL = 0.05  # Of the data. A larger figure is better left on the workers.


def held_for_reduction(view: View, memory_bytes: float) -> Cause | None:
    graph = view.graph
    for user in graph.seconds:
        for reduction in graph[user].inputs:
            sources = graph.upstream(reduction)[1:]
            data = next((index for index in graph[user].inputs if index in sources), None)
            if data is None or graph[reduction].call not in graph_calls.REDUCE or reduction not in graph.seconds:
                continue
            total = graph.bytes(data) or 0
            is_kept = any(graph[index].call == "persist" for index in (*sources, *graph.dependents(data)))
            is_small = not graph[reduction].shape or (graph[reduction].bytes or 0) < _SMALL * total
            if total > _FILLING * memory_bytes and is_small and not is_kept and data in graph.seconds:
                return _cause(view, data, reduction, user)
    return None


def _cause(view: View, data: int, reduction: int, user: int) -> Cause:
    graph = view.graph
    figure, word = words.name_of(view, graph[reduction], "this line's result"), words.piece_word(graph[data])
    evidence = (
        f"{short(graph[user].place)} needs each {word} together with {figure}, which needs them all. So all "
        f"{size(graph.bytes(data) or 0)} are held until that is known."
    )
    prose = f"Compute {figure} in a pass of its own. The {word}s are then loaded twice, but none has to wait."
    fix = words.append_call(view, graph[reduction], "compute()", prose).removing("spill")
    return Cause("All the data is held in memory at once", [evidence], fix)
