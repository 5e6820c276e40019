"""A bag's `groupby`, which moves every item, where only a count or a sum of each group is wanted."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.lines.elementwise import function_body
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, statement_at
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import READY_STATES
from diagnose.recording.place import Place


def needless_grouping(view: View, index: int) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    graph, grouping = view.graph, view.graph[index]
    if grouping.call != "groupby" or grouping.rows or len(graph.dependents(index)) != 1:
        return None
    summing = graph[graph.dependents(index)[0]]
    statement, call = statement_at(view.run, summing.place), words.call_of(view, grouping)
    mapping = statement.call("map", "starmap") if statement and summing.call in ("map", "starmap") else None
    if not (statement and call and call.node.args and mapping and len(mapping.node.args) == 1):
        return None
    body = function_body(statement, mapping.node.args[0])
    folded = body and _folded(call, *body)
    if not folded:
        return None
    code = mapping.replaced_by(folded)
    is_one_line = mapping.statement is call.statement
    where = "" if is_one_line else f" Write this at {short(summing.place)}, and drop this line:"
    prose = f"Let each partition add up its own items first. Then only the totals move.{where}"
    evidence = "`groupby` sends every item to the partition of its group, where the group is only counted or added up."
    lost = _lost(view)
    remedy = Remedy("fold-groups", None, grouping.place, text=code if is_one_line else "")
    fix = Fix(remedy, prose, code).saving(float(lost.sum()))
    return Cause("`groupby` moves every item, where only totals are needed", [evidence], fix), lost


def _folded(grouping: Call, parameters: list[str], result: ast.expr) -> str:
    """For a function that gives the key with the group's length or a sum over it."""
    key, group = parameters if len(parameters) == 2 else (f"{''.join(parameters)}[{at}]" for at in range(2))
    bag, grouper = grouping.receiver, grouping.text_of(grouping.node.args[0])
    match result:
        case ast.Tuple(elts=[first, ast.Call(func=ast.Name(id="len" | "sum" as name), args=[items], keywords=[])]):
            if ast.unparse(first) != key:
                return ""
        case _:
            return ""
    match items:
        case ast.GeneratorExp(elt=value, generators=[loop]) | ast.ListComp(elt=value, generators=[loop]):
            is_plain = isinstance(loop.target, ast.Name) and not loop.ifs and names_in(value).isdisjoint(parameters)
            if name != "sum" or not is_plain or ast.unparse(loop.iter) != group:
                return ""
            item = ast.unparse(loop.target)
        case _ if ast.unparse(items) != group:
            return ""
        case _ if name == "len":
            return f"{bag}.map({grouper}).frequencies()"
        case _:
            item, value = "item", ast.Name("item")
    step = ast.unparse(ast.BinOp(ast.Name("so_far"), ast.Add(), value))
    return f"{bag}.foldby({grouper}, lambda so_far, {item}: {step}, 0, lambda a, b: a + b, 0)"


def _lost(view: View) -> Array:
    """A bag is lazy, so the tasks that shuffle also run the steps before. Only the stacks tell the two apart."""
    samples = (sample for worker in view.run.workers for sample in worker.samples if sample.state in READY_STATES)
    shuffling = (over_time(view, sample) for sample in samples if _is_shuffling(view.stack(sample.stack)))
    return view.losses.series("bytes", "dispatch") + sum(shuffling, 0 * view.widths) / view.peak_lanes


def _is_shuffling(stack: list[Place]) -> bool:
    for place in reversed(stack):
        if place.user or place.function in graph_calls.BAG_STEPS:
            return False
        if place.function in graph_calls.BAG_SHUFFLING:
            return True
    return False
