"""Polars' `map_elements`, with a function that is only arithmetic."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, bracketed, names_in, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library
from diagnose.analyzers.source import Call

_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.USub, ast.operator, ast.Name, ast.Load)
_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    """A query runs long after its line, and in Polars' own threads, so the line is in no stack."""
    mapping = [each for each in profile.working if _maps_elements(each)]
    calls = list(recorded_calls(profile, "map_elements")) if mapping else []
    if len(calls) != 1:
        return
    statement, call = calls[0]
    is_column = isinstance(getattr(call.node.func, "value", None), ast.Call | ast.Name | ast.Subscript)
    if is_column and (whole := _as_expression(call)):
        yield Match(
            action="use-faster-call",
            title="A table is worked through value by value",
            place=place_of(statement, call.node),
            why=f"`map_elements` calls a Python function for each value of `{call.receiver}`, one at a time.",
            fix="Write it as an expression on the column.",
            code=[call.replaced_by(bracketed(call, whole))],
            gains=saving(_SAVED, mapping),
        )


def _maps_elements(seen: Seen) -> bool:
    return any(place.function == "map_elements" and in_library(place, "polars/") for place in seen.stack)


def _as_expression(call: Call) -> str:
    match call.node.args:
        case [ast.Lambda(args=ast.arguments(args=[item]), body=body), *_] if item.arg in names_in(body):
            if all(map(_is_arithmetic, ast.walk(body))):
                uses = (node for node in ast.walk(body) if isinstance(node, ast.Name) and node.id == item.arg)
                return call.excerpt.text(
                    call.excerpt.span(body), {call.excerpt.span(use): call.receiver for use in uses}
                )
    return ""


def _is_arithmetic(node: ast.AST) -> bool:
    return isinstance(node.value, int | float) if isinstance(node, ast.Constant) else isinstance(node, _ARITHMETIC)
