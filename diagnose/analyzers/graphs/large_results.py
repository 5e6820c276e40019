"""A whole large collection that travels between the main process and the workers."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.lines.match import called_name
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.series import Array, merged
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import size
from diagnose.recording.model import Payload
from diagnose.recording.operations import Operation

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
    fetch = _fetch_in(statement) if statement and not _has_no_pieces(view) else None
    if not (statement and fetch):
        return None
    node, lazy, how = fetch
    is_whole = isinstance(statement.node, ast.Assign) and statement.node.value is node
    name = f"`{statement.target}`" if is_whole else "its result"
    evidence = f"`{how}` joins all pieces of {name} in one task, and copies them to the main process."
    if payload.kind == "result":
        evidence += f" That is {size(payload.total_bytes)}."
    code = statement.with_replaced(node, statement.text_of(lazy)) if is_whole else ""
    if is_whole and (again := _made_lazy_again(statement)):
        line = statement.at(again.statement).place
        prose = f"`{again.name}` at {short(line)} only sends it back. Leave it on the workers, and drop both calls:"
        code += f"\n{again.replaced_by(statement.target)}"
    elif isinstance(node, ast.Call) and (summary := _summary_of(statement, node)):
        prose = f"Only the result of `{summary.name}` is needed. Let the workers work that out:"
        # A lazy `head` fetches by itself, and looks only at the first partition unless it is told otherwise.
        more, fetching = (["npartitions=-1"], "") if summary.name == "head" else ([], how)
        arguments = ", ".join([*summary.arguments, *more])
        code = summary.replaced_by(f"{statement.text_of(lazy)}.{summary.name}({arguments}){fetching}")
    else:
        prose = (
            f"Leave it on the workers. Use `{how}` only on the small results that you make of it, or let the "
            "workers write it with `to_parquet` or `to_zarr`."
        )
    return Cause(_TITLE, [evidence], Fix(Remedy("stay-lazy", "bytes", statement.place), prose, code))


def _summary_of(statement: Statement, fetch: ast.expr) -> Call | None:
    """A method that is called on what was fetched, and that the lazy collection has too."""
    calls = (call for call in statement.calls if getattr(call.node.func, "value", None) is fetch)
    return next((call for call in calls if call.name in graph_calls.SUMMARIES), None)


def large_input(view: View, payload: Payload) -> Fix | None:
    """For a table or an array of the main process's that travels inside the graph."""
    wrapping = [each for each in view.run.operations if each.call in graph_calls.WRAP_DATA]
    largest = max(wrapping, key=lambda each: each.bytes or 0, default=None)
    if payload.kind != "task" or not largest or 2 * (largest.bytes or 0) * payload.count < payload.total_bytes:
        return None
    call, made = words.call_of(view, largest), _source_of(view, largest)
    reading = made.call(*graph_calls.PANDAS_READERS) if made else None
    if call and call.receiver and made and reading and getattr(made.node, "value", None) is reading.node:
        read = f"{call.receiver}.{reading.name}{reading.text_of(reading.node).removeprefix(reading.callee)}"
        prose = f"Let the workers read the file, in place of {short(made.place)} and {short(largest.place)}:"
        return Fix(Remedy("read-in-tasks", "bytes", largest.place), prose, call.replaced_by(read))
    if payload.count > 1:
        prose = f"Each call sends the data of {words.called(view, largest)} again. Keep it on the workers:"
        return words.append_call(view, largest, "persist()", prose).removing("bytes")
    return None


def _fetch_in(statement: Statement) -> tuple[ast.expr, ast.expr, str] | None:
    """The expression that fetches, the lazy one inside it, and how the fetch is written."""
    if call := statement.call(*graph_calls.FETCH):
        is_method = isinstance(call.node.func, ast.Attribute) and not call.node.args
        return (call.node, getattr(call.node.func, "value", call.node), f".{call.name}()") if is_method else None
    called = {each.node.func for each in statement.calls}
    attributes = (node for node in statement.expressions if isinstance(node, ast.Attribute) and node not in called)
    return next(((node, node.value, ".values") for node in attributes if node.attr == "values"), None)


def final_joining(view: View) -> Array:
    """The wall time that is lost in each bucket while one worker collects and joins the pieces of such a result."""
    results = (each for each in view.run.payloads if each.kind == "result")
    if not any(large_result(view, each) for each in results):
        return 0 * view.widths
    tasks = [task for task in view.own_tasks if view.run.groups[task.group].name.startswith(graph_calls.FINAL_JOINS)]
    ends = [task.end for task in view.own_tasks]
    # Before it can begin, the pieces have to reach its worker.
    spans = [(max((end for end in ends if end <= task.start), default=task.start), task.end) for task in tasks]
    return view.shape.narrow * view.within(merged(spans, margin=0.0))


def _has_no_pieces(view: View) -> bool:
    """A delayed call gives one plain value."""
    return all(each.call in (*graph_calls.DELAYED, "compute") for each in view.run.operations)


def _sent_back(view: View) -> Statement | None:
    """The statement that computed what a line makes a collection of."""
    wrapping = (each for each in view.run.operations if each.call in graph_calls.WRAP_DATA)
    return next(filter(None, (_source_of(view, each) for each in wrapping)), None)


def _source_of(view: View, wrapping: Operation) -> Statement | None:
    """The statement that made the data which `wrapping` turns into a collection."""
    call, statement = words.call_of(view, wrapping), statement_at(view.run, wrapping.place)
    return statement.definition(call.text_of(call.node.args[0])) if statement and call and call.node.args else None


def _made_lazy_again(statement: Statement) -> Call | None:
    """The call that does, if nothing else uses the result."""
    uses = [node for node in statement.reads_of_target if node.lineno > (statement.node.end_lineno or 0)]
    match [next(statement.excerpt.ancestors(node)) for node in uses]:
        case [ast.Call() as call] if called_name(call) in graph_calls.WRAP_DATA:
            return Call(statement.excerpt, statement.holding(call).node, call)
    return None
