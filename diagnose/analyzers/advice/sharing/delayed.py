"""Advice for a value that is given to many delayed calls."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.handout import Handout
from diagnose.analyzers.advice.sharing.given import largest, plain_names
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.advice.sharing.whole import scattering, with_base_class
from diagnose.analyzers.attribution.causes.item_by_item import would_be_taken_apart
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.engines.calls import Method
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names


def delay_once(view: View, remedy: Remedy) -> Advice | None:
    """The graph holds a value once, but each task that names it is sent with a copy of its own."""
    payload = payload_at(view, remedy)
    if not (payload and payload.kind == "task"):
        return None
    for handout, wrapper, names in _delayed_calls(view):
        large, above = largest(handout.statement, names, payload), short(handout.statement.place)
        why = f"Each `{handout.task}` task is sent its own copy of {quoted_names(large)}."
        if len(large) == 1 and would_be_taken_apart(view, payload):
            remedy = with_base_class(view, payload, replace(remedy, subject=large[0]))
            return Advice(f"{why} Send it once, above {above}:", scattering(view, payload, large[0], "client"), remedy)
        prose = f"{why} Wrap it once, above {above}, so that the tasks share it:"
        return Advice(prose, [f"{name} = {wrapper}({name})" for name in large])
    return None


def wrap_once(view: View, remedy: Remedy) -> Advice | None:
    for handout, wrapper, names in _delayed_calls(view):
        if remedy.place and handout.statement.place.line == remedy.place.line:
            prose = f"Wrap {quoted_names(names)} once, before the loop, and tell it not to look inside:"
            return Advice(prose, [f"{name} = {wrapper}({name}, traverse=False)" for name in names])
    return None


def _delayed_calls(view: View) -> Iterator[tuple[Handout, str, list[str]]]:
    """Each with the plain values that it is given in every pass."""
    for handout, wrapper in delayed_calls(view):
        if names := plain_names(handout):
            yield handout, wrapper, names


def delayed_calls(view: View, least: int = 2) -> Iterator[tuple[Handout, str]]:
    """Those that ran `least` times or more, each with how it spells `delayed`."""
    operations = (each for each in view.run.operations if each.call in graph_calls.DELAYED and each.layers >= least)
    for statement in filter(None, (statement_at(view.run, each.place) for each in operations)):
        for call in statement.calls:
            if wrapping := _wrapping(statement, call.node.func):
                method = Method(wraps=True, options=graph_calls.DELAYED_OPTIONS)
                yield Handout(statement, call, method, wrapping[1]), statement.text_of(wrapping[0])


def _wrapping(statement: Statement, called: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """`delayed` and the function, in `delayed(function)` or where the function is decorated."""
    if isinstance(called, ast.Call) and last_name(called.func) == graph_calls.DELAY and called.args:
        return called.func, called.args[0]
    function = function_named(statement, called.id) if isinstance(called, ast.Name) else None
    decorators = (getattr(each, "func", each) for each in function.decorator_list) if function else ()
    return next(((each, called) for each in decorators if last_name(each) == graph_calls.DELAY), None)
