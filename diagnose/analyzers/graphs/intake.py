"""Data that Dask goes through in the main process before any task runs: to name it, to search it, or to copy it."""

from diagnose.analyzers.attribution.causes.item_by_item import searching_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise, engine_functions, graph_calls
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.samples import time_by_line
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place

_MOSTLY = 0.5  # Of what the engine costs. With less, something else comes first.
_LARGE_BYTES = 100e3
_SLOW_CALL_S = 0.001  # A delayed call with small arguments takes a twentieth of that.
_LEAST_HASHING, _LEAST_COPYING = 0.05, 0.2  # Of the run. No option spares the copy, so it must cost more.


def slow_intake(view: View) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    mostly_s = _MOSTLY * view.losses.seconds("dispatch")
    samples = [sample for thread in view.drivers for sample in thread.samples]
    for line_of, explain, share in (
        (_hashing_line, _hashed, _LEAST_HASHING),
        (searching_line, _searched, _LEAST_HASHING),
        (_wrapping_line, _copied, _LEAST_COPYING),
    ):
        least_s = max(mostly_s, share * view.run.job.wall_s)
        for place, lost in time_by_line(view, samples, line_of).items():
            statement = statement_at(view.run, place) if lost.sum() >= least_s else None
            if statement and (cause := explain(view, statement, float(lost.sum()))):
                return cause, lost
    return None


def _hashing_line(stack: list[Place]) -> Place | None:
    return own_line(stack) if graph_calls.HASHING_FUNCTION in engine_functions(stack) else None


def _wrapping_line(stack: list[Place]) -> Place | None:
    functions = engine_functions(stack)
    is_hashing = graph_calls.HASHING_FUNCTION in functions
    is_wrapping = functions[:1] == [graph_calls.WRAP_ARRAY] and (len(functions) == 1 or is_hashing)
    return own_line(stack) if is_wrapping else None


def _hashed(view: View, statement: Statement, lost_s: float) -> Cause | None:
    sent = (each for each in view.run.payloads if each.kind == "task")
    here = (each for each in sent if each.place and each.place.line == statement.place.line)
    if any(each.count > 1 and each.total_bytes > _LARGE_BYTES * each.count for each in here):
        return None  # It is also sent with each call, which costs more. To mend that mends both.
    is_kept = any(called_name(each) == "persist" for each in calls_in(statement.excerpt.tree))
    if call := statement.call(*graph_calls.SKIP_HASHING):
        option = graph_calls.SKIP_HASHING[call.name]
        remedy = Remedy("set-option", None, statement.place, api=call.name, setting=option, text="False")
        prose = "Let it use a random name. The same data, given twice, then counts as two inputs."
        fix = Fix(remedy, prose, call.with_keyword(option, "False"))
    elif is_kept and not view.engine.spans_hosts and any(each.rows for each in view.run.operations):
        prose = (
            "Without a cluster, a table that is kept with `persist()` is read through again for each filter or new "
            "column. It is in this process's memory anyway: use `compute()` in place of `persist()`, and go on with "
            "plain pandas."
        )
        fix = Fix(Remedy("stay-local", None, statement.place), prose)
    else:
        return None
    evidence = (
        "Each step is named by a checksum of its input. For this line that meant reading the data for "
        f"{seconds(lost_s)}, on one core."
    )
    return Cause("Large data is read through only to name it", [evidence], fix.saving(lost_s))


def _searched(view: View, statement: Statement, lost_s: float) -> Cause | None:
    calls = sum(each.layers for each in view.run.operations if each.place.line == statement.place.line)
    if lost_s < _SLOW_CALL_S * calls:
        return None
    evidence = (
        "Each delayed call looks through every item of the lists and dicts that it is given, for other delayed values. "
        f"For this line that took {seconds(lost_s)}, on one core."
    )
    prose = "Wrap each large list or dict before you pass it, so that it is not searched:"
    remedy = Remedy("wrap-once", None, statement.place)
    fix = Fix(remedy, advise(view.engine, prose, remedy))
    return Cause("A large argument is searched in every call", [evidence], fix.saving(lost_s))


def _copied(view: View, statement: Statement, lost_s: float) -> Cause | None:
    call = statement.call(graph_calls.WRAP_ARRAY)
    if call is None:
        return None
    name = call.text_of(call.argument("x", 0))
    evidence = f"`{call.name}` takes a copy of all of `{name}`. That took {seconds(lost_s)}, on one core."
    prose = (
        f"Let the tasks make or read the chunks of `{name}`, as `from_delayed` and `from_zarr` do. If it must be in "
        f"memory whole, work on it with plain NumPy{', or wrap it once, above the loop' * bool(statement.loops)}."
    )
    fix = Fix(Remedy("read-in-tasks", None, statement.place), prose)
    return Cause("A large array is copied before any task runs", [evidence], fix.saving(lost_s))
