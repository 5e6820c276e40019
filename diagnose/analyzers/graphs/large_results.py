"""A `compute()` that brings a whole large collection into the main process."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.lines.match import called_name
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import size
from diagnose.recording.model import Payload

_LARGE_BYTES = 50e6  # For each call. Less arrives within a fraction of a second.
_TITLE = "A large result is brought into the main process"


def large_result(view: View, payload: Payload) -> Cause | None:
    """`payload` is the result, or the graph that takes it back to the workers."""
    if payload.total_bytes < _LARGE_BYTES * payload.count:
        return None
    if payload.kind == "result":
        statement = statement_at(view.run, payload.place)
    else:
        statement = _sent_back(view) if payload.kind == "task" else None
    call = statement.call("compute") if statement else None
    if not (statement and call and call.receiver) or call.node.args or _has_no_pieces(view):
        return None
    is_whole = isinstance(statement.node, ast.Assign) and statement.node.value is call.node
    name = f"`{statement.target}`" if is_whole else "its result"
    evidence = f"`compute()` joins all pieces of {name} in one task, and copies them to the main process."
    if payload.kind == "result":
        evidence += f" That is {size(payload.total_bytes)}."
    if is_whole and (again := _made_lazy_again(statement)):
        line = statement.at(again.statement).place
        prose = f"`{again.name}` at {short(line)} only sends it back. Leave it on the workers, and drop both calls:"
        code = f"{call.replaced_by(call.receiver)}\n{again.replaced_by(statement.target)}"
    else:
        prose = (
            "Leave it on the workers. Call `.compute()` only on the small results that you make of it, or let the "
            "workers write it with `to_parquet` or `to_zarr`."
        )
        code = call.replaced_by(call.receiver) if is_whole else ""
    return Cause(_TITLE, [evidence], Fix(Remedy("stay-lazy", "bytes", statement.place), prose, code))


def final_joining(view: View) -> Array:
    """The wall time that workers idle in each bucket while one of them joins the pieces of such a result."""
    results = (each for each in view.run.payloads if each.kind == "result")
    if not any(large_result(view, each) for each in results):
        return 0 * view.widths
    tasks = [task for task in view.own_tasks if view.run.groups[task.group].name.startswith(graph_calls.FINAL_JOINS)]
    return view.shape.narrow * ratio(view.during(tasks), view.busy_lanes)


def _has_no_pieces(view: View) -> bool:
    """A delayed call gives one plain value."""
    return all(each.call in (*graph_calls.DELAYED, "compute") for each in view.run.operations)


def _sent_back(view: View) -> Statement | None:
    """The statement that computed what a line makes a collection of."""
    for operation in view.run.operations:
        call = words.call_of(view, operation) if operation.call in graph_calls.WRAP_DATA else None
        statement = statement_at(view.run, operation.place)
        if statement and call and call.node.args and (made := statement.definition(call.text_of(call.node.args[0]))):
            return made
    return None


def _made_lazy_again(statement: Statement) -> Call | None:
    """The call that does, if nothing else uses the result."""
    nodes = ast.walk(statement.function or statement.excerpt.tree)
    names = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    end = statement.node.end_lineno or 0
    uses = [node for node in names if node.id == statement.target and node.lineno > end]
    match [list(statement.excerpt.ancestors(node)) for node in uses]:
        case [[ast.Call() as call, *around]] if called_name(call) in graph_calls.WRAP_DATA:
            return Call(statement.excerpt, next(each for each in around if isinstance(each, ast.stmt)), call)
    return None
