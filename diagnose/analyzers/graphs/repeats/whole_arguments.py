"""An array or a dataframe that is given to delayed calls. Each call gets all of it, built and joined anew."""

import ast

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted


def joined_for_each_call(view: View) -> tuple[Cause, Array] | None:
    """With the wall time that it costs in each bucket."""
    joins = sum(group.count for group in view.groups if group.name.startswith(graph_calls.FINAL_JOINS))
    if joins <= 1 + view.call_count:  # `compute` itself joins once.
        return None
    for index, operation in enumerate(view.run.operations):
        statement = statement_at(view.run, operation.place) if operation.call in graph_calls.DELAYED else None
        if not (statement and operation.layers > 1 and (name := _collection_in(view, statement))):
            continue
        evidence = (
            f"A delayed function gets `{name}` as one plain value. So all of it was computed and joined "
            f"{counted(joins, 'time')}, once for each call."
        )
        prose = (
            f"Give each call only the slice of `{name}` that it needs. If each needs all of it and it fits in memory, "
            "build it once, above this line:"
        )
        share = max(1 - view.graph.seconds[index] / max(view.task_s, 1e-9), 0.0) * (1 - 1 / joins)
        lost = np.minimum(view.busy_lanes / view.peak_lanes + view.losses.series("bytes"), view.widths) * share
        code = view.engine.code["delay-value"].format(name=name)
        fix = Fix(Remedy("pass-slices", None, operation.place, subject=name), prose, code)
        return Cause("A whole collection is built for each call", [evidence], fix.saving(float(lost.sum()))), lost
    return None


def _collection_in(view: View, statement: Statement) -> str:
    lazy = (each for each in view.run.operations if each.call not in (*graph_calls.DELAYED, "compute"))
    lines = {each.place.line for each in lazy if each.place.file == statement.place.file}
    calls = (call for call in statement.calls if call.name != "compute")
    for name in (node.id for call in calls for node in call.node.args if isinstance(node, ast.Name)):
        made = statement.definition(name)
        if made and isinstance(made.node, ast.Assign) and made.node.lineno in lines and not made.call("compute"):
            return name
    return ""
