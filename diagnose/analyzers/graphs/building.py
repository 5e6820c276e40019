"""A graph that takes longer to build and optimize than to run, because a loop adds step after step to it."""

import ast
import math

from diagnose.analyzers.attribution.causes.driver_work import serving_threads
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import engine_functions, graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.graph import is_elementwise
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.operations import Operation
from diagnose.recording.place import Place

_LOOP_ROUNDS = 15  # Fewer steps cost too little to build, whatever they are.
_OF_RUNNING = 0.5  # Building that takes less than this much of the running time is not what sets the pace.
_OF_DISPATCH = 0.1  # Nor is building that is dwarfed by handing out the tasks.
_TASKS_PER_CALL = 25  # To build, optimize and send a graph costs about as much as to hand out so many tasks.
_LEFT = 0.1  # One step is still built.


def slow_to_build(view: View) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    graph = view.graph
    if not any(map(_is_looped, graph.operations)):
        return None
    building, optimizing, lines = _driver_time(view)
    built_here = [index for index, each in enumerate(graph.operations) if (each.place.file, each.place.line) in lines]
    in_use = {each for index in (*graph.seconds, *built_here) for each in graph.upstream(index)}
    looped = [index for index in sorted(in_use) if _is_looped(graph[index])]
    lost, running_s = building + optimizing, view.task_s / view.parallelism
    if not looped or lost.sum() <= max(_OF_RUNNING * running_s, _OF_DISPATCH * view.losses.seconds("dispatch")):
        return None
    layers = Totals.of((graph[index].place, graph[index].layers) for index in looped)
    last = _to_take_out(view, looped, layers)
    count = layers[graph[last].place]
    if count < graph.pieces(last) and graph[last].call not in graph_calls.CONCATENATE and graph[last].inputs:
        return None  # There are more partitions than steps, so it is their number that makes the graph large.
    ran = f", and running it took {seconds(running_s)}" if running_s else ""
    if fix := _fewer_partitions_than_files(view, last):
        why = "Each file that this line reads becomes a partition, with steps of its own."
    elif fix := _groups_within_chunks(view, graph[last]):
        why = f"This line makes steps for each of its groups, and added {counted(count, 'step')} to the graph."
    else:
        why = f"This line runs in a loop, and added {counted(count, 'step')} to the graph."
        fix = _one_step(view, graph[last], [graph[index] for index in looped])
    evidence = [
        why,
        f"Building and optimizing the graph took {seconds(float(lost.sum()))} on one core{ran}.",
    ]
    return Cause("The graph is slow to build", evidence, fix.saving(float(lost.sum()) * (1 - _LEFT))), lost


def grown_by_loop(view: View) -> Cause | None:
    """For many tasks in one graph, which come of a loop's many steps and not of the number of chunks."""
    graph = view.graph
    for index, _ in graph.task_counts.most_common(1):
        operation = graph[index]
        is_long = _is_looped(operation) and operation.layers > _LOOP_ROUNDS * graph.pieces(index)
        if is_long and operation.inputs and not _computes_in_each_round(view, operation):
            looped = [graph[each] for each in graph.upstream(index) if _is_looped(graph[each])]
            evidence = f"This line runs in a loop, and added {counted(operation.layers, 'step')} to the graph."
            fix = _one_step(view, operation, looped).removing("dispatch")
            return Cause("A loop makes many tiny tasks", [evidence], fix)
    return None


def _fewer_partitions_than_files(view: View, index: int) -> Fix | None:
    """One call that is given a pattern loops over the files itself."""
    operation = view.graph[index]
    call = words.call_of(view, operation)
    if operation.call not in graph_calls.GROUP_FILES or not (call and call.node.args):
        return None
    statement = statement_at(view.run, operation.place)
    if not statement or statement.repeats(call.node) or call.argument("blocksize"):
        return None
    files = max(operation.layers // max(len(operation.kinds) - 1, 1), 1)
    each = math.ceil(files / (PIECES_PER_LANE * view.peak_lanes))
    option = graph_calls.GROUP_FILES[operation.call]
    return words.set_option(view, operation, option, str(each), each, "Read many files in each partition.")


def _groups_within_chunks(view: View, operation: Operation) -> Fix | None:
    """On an array, it is the library that loops over the groups."""
    statement = statement_at(view.run, operation.place)
    call = statement.call(*graph_calls.GROUPING) if statement else None
    if not (statement and call and operation.shape) or statement.repeats(call.node):
        return None
    prose = (
        f"If `{call.receiver}` fits in memory, call `.load()` on it before this line. Else give it one chunk along the "
        f"axis that is grouped, and run the `{call.name}` on each chunk with one `map_blocks`."
    )
    return Fix(Remedy("one-step", None, operation.place, api=call.name), prose)


def _to_take_out(view: View, looped: list[int], layers: Totals[Place]) -> int:
    """The step that joins or reads in each round; else the last of the line that adds the most."""
    graph = view.graph
    joins = [index for index in looped if graph[index].call in graph_calls.CONCATENATE]
    reads = [index for index in looped if graph[index].call in graph_calls.READ_FILES]
    return (joins or reads or [index for index in looped if graph[index].place == layers.most_common(1)[0][0]])[-1]


def _is_looped(operation: Operation) -> bool:
    is_collection = operation.call not in (*graph_calls.DELAYED, "compute", "persist")
    return is_collection and operation.layers >= _LOOP_ROUNDS * max(len(operation.kinds), 1)


def _driver_time(view: View) -> tuple[Array, Array, set[tuple[str, int]]]:
    """Seconds of building and of optimizing in each bucket, and the lines that were seen building."""
    known = {(operation.place.file, operation.place.line) for operation in view.graph.operations}
    building, optimizing, lines = [], [], set()
    samples = (sample for thread in serving_threads(view) for sample in thread.samples)
    for sample in (sample for sample in samples if sample.state in ("compute", "cpu_wait", "gil_wait", "serialize")):
        stack = view.stack(sample.stack)
        functions, line = set(engine_functions(stack)), own_line(stack)
        if functions.intersection(graph_calls.OPTIMIZER_FUNCTIONS):
            optimizing.append(sample.when)
        elif line and (line.file, line.line) in known and functions:
            if functions.isdisjoint(graph_calls.RUNNING_FUNCTIONS):
                building.append(sample.when)
                lines.add((line.file, line.line))
    return view.sum(building).clip(0, view.widths), view.sum(optimizing).clip(0, view.widths), lines


def _one_step(view: View, operation: Operation, looped: list[Operation]) -> Fix:
    variable = words.variable_of(view, operation)
    remedy = Remedy("one-step", None, operation.place, api=operation.call, subject=variable)
    if operation.call in graph_calls.CONCATENATE:
        return Fix(remedy, f"Collect the pieces in a list, and call `{operation.call}` once, after the loop.")
    if operation.call in graph_calls.READ_FILES:
        return Fix(remedy, f"Give {words.called(view, operation)} all the inputs in one call, as a list or a pattern.")
    is_array = any(each.shape for each in looped if each.place == operation.place)  # One number has no shape.
    piece, method, library = ("chunk", "map_blocks", "NumPy") if is_array else ("partition", "map_partitions", "pandas")
    if _computes_in_each_round(view, operation):
        return Fix(remedy, _all_rounds_at_once(is_array))
    if any(each.shape and each.call == "__setitem__" for each in looped):
        prose = "Set all the positions in one assignment, with a list of them or with `where` and a mask."
        return Fix(remedy, prose)
    if is_array and any(each.call in graph_calls.SHIFTS for each in looped):
        prose = (
            "Each round needs the cells next door. If the array fits in memory, run the loop on plain NumPy. Else "
            "move the loop into a function on one chunk, and apply that with one `map_overlap`. Its `depth` is the "
            "number of cells that all rounds together reach across."
        )
        return Fix(remedy, prose)
    if not all(each.rows == "each" or is_elementwise(each) for each in looped):
        prose = (
            f"Some steps of the loop, such as a mean, need all {piece}s. Do those once, for all rounds together, "
            f"before the loop. Move the rest into a function on one {piece}, and apply that with one `{method}`."
        )
        return Fix(remedy, prose)
    prose = f"Move the loop into a function on one {piece}, where it is plain {library}, and use one `{method}`."
    return Fix(remedy, prose, _as_function(view, operation, variable, method))


def computed_round_by_round(view: View) -> Fix | None:
    """For many tasks that come of a loop's many small graphs."""
    entry = max(view.submissions, key=lambda each: each.calls, default=None)
    if entry is None or entry.calls < _LOOP_ROUNDS:
        return None
    loop = _loops_at(view, entry.place)
    made = [each for each in view.graph.operations if _loops_at(view, each.place) & loop]
    if not made or any(each.call in graph_calls.DELAYED for each in made):
        return None
    return Fix(Remedy("one-step", "dispatch", entry.place), _all_rounds_at_once(any(each.shape for each in made)))


def many_small_graphs(view: View) -> Cause | None:
    """Larger chunks would not help these, since most of their cost is that of the call."""
    fix = computed_round_by_round(view)
    calls = view.calls_at(fix.remedy.place) if fix else 0
    if not fix or view.task_count > _TASKS_PER_CALL * calls:
        return None
    evidence = f"This line waited for a result {counted(calls, 'time')}, each time for a graph of its own."
    return Cause("A loop computes many small results one by one", [evidence], fix)


def _all_rounds_at_once(is_array: bool) -> str:
    together, library = ("an `axis=`", "NumPy") if is_array else ("a `groupby`", "pandas")
    return (
        "Each round computes a small result by itself, and pays for a graph of its own. Write one expression for all "
        f"rounds, such as {together}. Or, if the data fits in memory, compute it once before the loop, and let the "
        f"loop work on plain {library}."
    )


def _computes_in_each_round(view: View, operation: Operation) -> bool:
    often = [entry.place for entry in view.submissions if entry.calls >= _LOOP_ROUNDS]
    return any(place == operation.place or _loops_at(view, place) & _loops_at(view, operation.place) for place in often)


def _loops_at(view: View, place: Place | None) -> set[ast.stmt]:
    """The innermost one around the line, if there is one."""
    statement = statement_at(view.run, place)
    return {each.node for each in statement.loops[:1]} if statement else set()


def _as_function(view: View, operation: Operation, variable: str, method: str) -> str:
    """Empty unless the loop only assigns."""
    statement = statement_at(view.run, operation.place)
    if not (variable and statement and statement.loops):
        return ""
    loop = statement.loops[0]
    if not isinstance(loop.node, ast.For) or not all(isinstance(n, ast.Assign | ast.AugAssign) for n in loop.node.body):
        return ""
    lines = [
        f"def all_steps({variable}):",
        f"    {variable} = {variable}.copy()",
        f"    {loop.text}",
        *(f"        {loop.at(node).text}" for node in loop.node.body),
        f"    return {variable}",
        f"{variable} = {variable}.{method}(all_steps)",
    ]
    return "\n".join(lines)
