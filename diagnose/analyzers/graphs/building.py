"""A graph that takes longer to build and optimize than to run, because a loop adds step after step to it."""

import ast

from diagnose.analyzers.attribution.driver_work import serving_threads
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls, is_engine_code
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.operations import Operation

_LOOP_ROUNDS = 15  # Fewer steps cost too little to build, whatever they are.
_OF_RUNNING = 0.5  # Building that takes less than this much of the running time is not what sets the pace.
_LEFT = 0.1  # One step is still built.


def slow_to_build(view: View) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    graph = view.graph
    if not graph.operations:
        return None
    building, optimizing, lines = _driver_time(view)
    used = {each for index in graph.seconds for each in graph.upstream(index)[:1]} | {
        index
        for index, operation in enumerate(graph.operations)
        if (operation.place.file, operation.place.line) in lines
    }
    in_use = {each for index in used for each in graph.upstream(index)}
    looped = [index for index in sorted(in_use) if _is_looped(graph[index])]
    lost, running_s = building + optimizing, view.task_s / view.parallelism
    if not looped or lost.sum() <= _OF_RUNNING * running_s:
        return None
    layers = Totals.of((graph[index].place, graph[index].layers) for index in looped)
    # Where the line reads or joins, that is the step to take out of the loop; else the last one, which is assigned.
    place, count = layers.most_common(1)[0]
    own = [index for index in looped if graph[index].place == place]
    if count < graph.pieces(own[-1]) and graph[own[-1]].call != "concat" and graph[own[-1]].inputs:
        return None  # There are more partitions than steps, so it is their number that makes the graph large.
    spent = [
        f"{seconds(float(time.sum()))} {doing}"
        for time, doing in ((building, "building"), (optimizing, "optimizing"))
        if time.any()
    ]
    ran = f", and {seconds(running_s)} running it" if running_s else ""
    evidence = [
        f"This line runs in a loop, and added {counted(count, 'step')} to the graph.",
        f"Dask spent {' and '.join(spent)} the graph on one core{ran}.",
    ]
    fix = _one_step(view, graph[own[-1]]).saving(float(lost.sum()) * (1 - _LEFT))
    return Cause("The graph is slow to build", evidence, fix), lost


def _is_looped(operation: Operation) -> bool:
    is_collection = operation.call not in (*graph_calls.DELAYED, "compute", "persist")
    return is_collection and operation.layers >= _LOOP_ROUNDS * max(len(operation.kinds), 1)


def _driver_time(view: View) -> tuple[Array, Array, set[tuple[str, int]]]:
    """Seconds of building and of optimizing in each bucket, and the lines that were seen building."""
    known = {(operation.place.file, operation.place.line) for operation in view.graph.operations}
    building, optimizing, lines = [], [], set()
    samples = (sample for thread in serving_threads(view) for sample in thread.samples)
    for sample in (sample for sample in samples if sample.state in ("compute", "cpu_wait", "gil_wait")):
        stack = view.stack(sample.stack)
        functions, line = {place.function for place in stack if is_engine_code(place)}, own_line(stack)
        if functions.intersection(graph_calls.OPTIMIZER_FUNCTIONS):
            optimizing.append(sample.when)
        elif line and (line.file, line.line) in known and functions:
            if functions.isdisjoint(graph_calls.RUNNING_FUNCTIONS):
                building.append(sample.when)
                lines.add((line.file, line.line))
    return view.sum(building).clip(0, view.widths), view.sum(optimizing).clip(0, view.widths), lines


def _one_step(view: View, operation: Operation) -> Fix:
    variable = words.variable_of(view, operation)
    remedy = Remedy("one-step", None, operation.place, api=operation.call, subject=variable)
    if operation.call in ("concat", "concatenate", "stack"):
        return Fix(remedy, f"Collect the pieces in a list, and call `{operation.call}` once, after the loop.")
    if not operation.inputs:
        return Fix(remedy, f"Give {words.called(view, operation)} all the inputs in one call, as a list or a pattern.")
    method, library = ("map_blocks", "NumPy") if operation.shape else ("map_partitions", "pandas")
    prose = (
        f"Move the loop into a function on one {words.piece_word(operation)}, where it is plain {library}, and apply "
        f"that with one `{method}`. This works for steps that need no other {words.piece_word(operation)}."
    )
    statement = statement_at(view.run, operation.place)
    if not (variable and statement and statement.loops):
        return Fix(remedy, prose)
    loop = statement.loops[0]
    body = [
        loop.at(node).text for node in getattr(loop.node, "body", []) if isinstance(node, ast.Assign | ast.AugAssign)
    ]
    lines = [
        f"def all_steps({variable}):",
        f"    {variable} = {variable}.copy()",
        f"    {loop.text}",
        *(f"        {text}" for text in body or [statement.text]),
        f"    return {variable}",
        f"{variable} = {variable}.{method}(all_steps)",
    ]
    return Fix(remedy, prose, "\n".join(lines))
