"""Advice for a collection that one thread writes to a file."""

import ast

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, call_at


def write_in_tasks(view: View, statement: Statement) -> Advice | None:
    """`table.compute().to_csv(path)`, on one line or on two."""
    call = statement.call(*graph_calls.WRITE_FILES) if view.run.operations else None
    if not (call and isinstance(call.node.func, ast.Attribute)):
        return None
    match origin(statement, call.node.func.value):
        case made, ast.Call(func=ast.Attribute(value=lazy, attr="compute")):
            prose = "Let the workers write it, without `compute()`. The path then names a folder, with many files:"
            return Advice(prose, [statement.with_replaced(call.node.func.value, made.text_of(lazy))])
    return None


def write_apart(view: View, remedy: Remedy) -> Advice | None:
    call = call_at(view.run, remedy.place, *graph_calls.WRITE_FILES)
    if not (call and call.argument(graph_calls.ONE_FILE)):
        return None
    prose = (
        "One file is written one partition after another. Write a file for each partition instead. The path then "
        "names a folder:"
    )
    return Advice(prose, [call.without_keyword(graph_calls.ONE_FILE)])
