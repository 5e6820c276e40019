"""Which line's result to keep, where several calls compute it again."""

import ast
import math

from diagnose.analyzers.attribution.repeats import Repeat
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.passes import differs_in_each_pass
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds, size
from diagnose.recording.operations import Operation
from diagnose.recording.place import Place

_NEARLY_ALL = 0.9  # An earlier line that saves this much of the best is the better one to keep: more uses share it.
_ROOM = 0.5  # Of the workers' memory. The rest is for the tasks that use what is kept.
_MOSTLY_MADE = 0.5  # Of an array's chunks.
_LISTED_LINES = 3
_MOST_TRACED = 100  # Tasks. Each takes a pass over all calls.
_MOST_CANDIDATES = 200  # Each takes a walk through the graph.


def recomputed(view: View, again: list[Repeat]) -> Cause | None:
    index = _worth_keeping(view)
    if index is None:
        return None
    graph, operation = view.graph, view.graph[index]
    times = counted(max(round(1 + _extra_passes(view, index)), 2), "time")
    callers = _callers(view, index)
    wasted = sum(repeat.total_s for repeat in again)
    why = view.engine.say("results-forgotten", "Results are not kept from one call to the next.")
    sorts = [graph[each] for each in graph.downstream(index) if _finds_divisions(view, each)]
    if sorts:
        why = f"To choose its divisions, {words.called(view, sorts[0])} computes its input once beforehand."
    evidence = [
        f"{_subject(view, operation)} was computed {times}{_for_lines(callers)}.",
        f"The repeats took {seconds(wasted)}, {percent(min(wasted / max(view.task_s, 1e-9), 1))} of all task time.",
        why,
    ]
    in_loop = callers[0] if len(callers) == 1 and not sorts else None
    fix = _keep(view, _carried_by_loop(view, index, callers), callers).removing("repeats")
    is_needed = fix.remedy.action == "compute-together" and _needs_two_passes(view, index, callers)
    return Cause("The same data is computed again", evidence, fix, in_loop, is_needed)


def _carried_by_loop(view: View, index: int, callers: list[Place]) -> int:
    """What comes of `x = step(x)` is made anew from the first round on, unless `x` itself is kept."""
    graph = view.graph
    asking = (statement_at(view.run, place) for place in callers)
    rounds = {each.loops[0].node for each in asking if each and each.loops}
    for each in (*graph.upstream(index), *graph.downstream(index)) if rounds else ():
        statement = statement_at(view.run, graph[each].place)
        if not (statement and statement.loops and statement.loops[0].node in rounds):
            continue
        is_circle = any(each in graph.upstream(source) for source in graph[each].inputs)
        is_lazy = not statement.call("persist", *graph_calls.FETCH)
        if is_circle and is_lazy and statement.target in names_in(statement.node):
            return each
    return index


def _subject(view: View, operation: Operation) -> str:
    if variable := words.variable_of(view, operation):
        return f"`{variable}`, from {words.called(view, operation)},"
    if words.call_of(view, operation):
        return f"The result of {words.called(view, operation)}"
    return f"A part of {words.called(view, operation)}"


def _callers(view: View, index: int) -> list[Place]:
    """The lines that had it computed."""
    parts = view.graph.parts[index]
    entries = (view.submitted_before(task.start) for task, _ in parts[:: len(parts) // _MOST_TRACED + 1])
    return list(dict.fromkeys(entry.place for entry in entries if entry and entry.place))


def _for_lines(callers: list[Place]) -> str:
    names = [short(place) for place in callers]
    if len(names) > _LISTED_LINES:
        names[_LISTED_LINES - 1 :] = [f"{len(names) - _LISTED_LINES + 1} more lines"]
    return f", for {', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else ""


def _keep(view: View, index: int, callers: list[Place]) -> Fix:
    operation, total = view.graph[index], _bytes_to_keep(view, index)
    if total and total > _ROOM * _memory_bytes(view):
        prose = f"At {size(total)} it is too large to keep in memory. Ask for the results in one call where you can."
        code = view.engine.code.get("compute-together", "")
        return Fix(Remedy("compute-together", None, operation.place), prose, code)
    if operation.shape and view.graph.share_made(index) < _MOSTLY_MADE:
        return _keep_slice(view, operation)
    needs = (
        f" It takes about {size(total)}, plus any columns that the job does not use."
        if total and operation.rows
        else ""
    )
    statement, where = statement_at(view.run, operation.place), short(operation.place)
    if statement and statement.loops and differs_in_each_pass(statement):
        prose = f"It is new in each round, and is used more than once. Keep it in memory, at {where}."
        return words.append_call(view, _whole_value(view, operation, statement), "persist()", prose)
    if statement and statement.loops:
        return _above_the_loop(view, operation, needs)
    if statement and statement.function and all(place.function != statement.function.name for place in callers):
        needs += f" Call `{statement.function.name}` only once, and pass its result on."
    return words.append_call(view, operation, "persist()", f"Keep it in memory, at {where}.{needs}")


def _whole_value(view: View, operation: Operation, statement: Statement) -> Operation:
    """Of `u = step(u)`, all must be kept. Else each round still begins at the first."""
    feeds_itself = statement.target in names_in(statement.node)
    return [each for each in view.run.operations if each.place == operation.place][-1] if feeds_itself else operation


def _keep_slice(view: View, operation: Operation) -> Fix:
    """`persist` on the whole would make all the chunks that the job never uses."""
    prose = (
        f"The calls use only a few chunks of {words.name_of(view, operation, 'it')}. Before them, cut out the part "
        "that they need and keep that with `.persist()`. Or ask for all results in one call:"
    )
    return Fix(Remedy("compute-together", None, operation.place), prose, view.engine.code.get("compute-together", ""))


def _bytes_to_keep(view: View, index: int) -> float:
    """A line that runs for each file has the planned size of only one of them."""
    graph, operation = view.graph, view.graph[index]
    is_source = all(graph[each].call in graph_calls.DELAYED for each in operation.inputs)
    runs = max(operation.layers // max(len(operation.kinds), 1), 1) if is_source and operation.bytes else 1
    return (graph.bytes(index) or 0) * runs


def _needs_two_passes(view: View, index: int, callers: list[Place]) -> bool:
    """One call's result goes into the graph that a later call computes."""
    results = {each.target for place in callers if (each := statement_at(view.run, place)) and each.target}
    places = {view.graph[each].place for each in view.graph.downstream(index)} - set(callers)
    steps = (each for place in places if (each := statement_at(view.run, place)))
    return any(isinstance(node, ast.Name) and node.id in results for each in steps for node in ast.walk(each.node))


def _above_the_loop(view: View, operation: Operation, needs: str) -> Fix:
    """Kept where it stands, it would be built and computed anew in each round."""
    remedy = Remedy("keep-results", None, operation.place)
    prose = f"It is the same in each round. Make it once, above the loop, and keep it with `.persist()`.{needs}"
    call, variable = words.call_of(view, operation), words.variable_of(view, operation)
    if call is None:
        return Fix(remedy, prose)
    lines = [f"{variable or 'kept'} = {call.text_of(call.node)}.persist()   # above the loop"]
    if not variable:
        lines.append(call.replaced_by("kept"))
    return Fix(remedy, prose, "\n".join(lines))


def _memory_bytes(view: View) -> float:
    limits = sum(worker.memory_limit_bytes or 0 for worker in view.run.workers)
    return limits or sum(host.memory_bytes or 0 for host in view.run.hosts) or float("inf")


def _finds_divisions(view: View, index: int) -> bool:
    return any(part.kind.startswith(graph_calls.DIVISIONS_LAYERS) for _, part in view.graph.parts.get(index, []))


def _extra_passes(view: View, index: int) -> float:
    """By its costliest layer, since the optimizer may drop or double the others."""
    parts = view.graph.parts[index]
    [(kind, _)] = Totals.of((part.kind, part.seconds) for _, part in parts).most_common(1)
    parts = [(task, part) for task, part in parts if part.kind == kind]
    again = sum(task.weight for task, part in parts if part.is_repeat)
    return again / max(sum(task.weight for task, _ in parts) - again, 1)


def _worth_keeping(view: View) -> int | None:
    graph = view.graph
    wasted = Totals.of(
        (index, part.seconds * task.weight)
        for index, parts in graph.parts.items()
        for task, part in parts
        if part.is_repeat
    )
    passes = {index: _extra_passes(view, index) for index in wasted}

    def saved_s(index: int) -> float:
        """What lies before it is spared only as often as it is itself."""
        before = [each for each in graph.spared_by_keeping(index) if each in wasted]
        return sum(wasted[each] * min(passes[index] / passes[each], 1) for each in before if passes[each])

    # The delayed calls of a loop have no one result to keep, but the collection that is made of them has.
    lists = {index for index in wasted if graph[index].call in graph_calls.DELAYED and graph[index].layers > 1}
    savings = {index: saved_s(index) for index in sorted(set(wasted) - lists)[:_MOST_CANDIDATES]}
    enough = _NEARLY_ALL * max(max(savings.values(), default=0.0), _ROOM * sum(wasted.values()))
    good = [index for index, saving in savings.items() if saving >= enough > 0]

    def drawback(index: int) -> tuple[float, bool]:
        """The smallest array is the cheapest to keep, and what has a name is the easiest."""
        is_unnamed = not (words.variable_of(view, graph[index]) or words.call_of(view, graph[index]))
        return graph[index].bytes or math.inf, is_unnamed

    return min(good, key=drawback, default=None)
