"""A function that calls itself twice or more, and so meets the same arguments again and again."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, calls_in, names_in, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.lines.purity import inputs_of, is_pure
from diagnose.analyzers.source import Statement, parameters

_SAVED = 0.99


def find(profile: Profile) -> Iterator[Match]:
    functions = {site.statement.function: site.statement for site in profile.sites}
    for function, statement in functions.items():
        if isinstance(function, ast.FunctionDef) and _overlaps_itself(statement, function):
            inside = (each for site in profile.sites if site.statement.function is function for each in site.own)
            yield Match(
                action="cache-calls",
                title="A recursion works out the same values again and again",
                place=statement.at(function).place,
                why=f"`{function.name}` calls itself several times, and those calls lead to the same arguments.",
                fix="Keep its results, unless it is only there to keep a core busy.",
                code=["@functools.cache", statement.at(function).text],
                gains=saving(_SAVED, inside),
                is_trade_off=True,
            )


def _overlaps_itself(statement: Statement, function: ast.FunctionDef) -> bool:
    """Each argument is a parameter, or one that is counted up or down. Halves of a range would not overlap."""
    statements = (node for node in ast.walk(function) if isinstance(node, ast.Return | ast.Assign))
    for node in statements:
        calls = [call for call in calls_in(node) if called_name(call) == function.name]
        if len(calls) > 1 and all(_is_step(function, each) for call in calls for each in call.args):
            is_called_alone = all(call.args and not call.keywords for call in calls)
            reads_only_parameters = inputs_of(statement, calls[0]) <= {*parameters(function), *_called_in(function)}
            return is_called_alone and reads_only_parameters and is_pure(statement, calls[0])
    return False


def _called_in(function: ast.FunctionDef) -> set[str]:
    return {name for call in calls_in(function) for name in names_in(call.func)}


def _is_step(function: ast.FunctionDef, argument: ast.expr) -> bool:
    match argument:
        case ast.BinOp(left=ast.Name(id=name), op=ast.Add() | ast.Sub(), right=ast.Constant()) | ast.Name(id=name):
            return name in parameters(function) and not _is_container(function, name)
    return False


def _is_container(function: ast.FunctionDef, name: str) -> bool:
    """A list cannot be a key of the cache."""
    indexed = (node.value for node in ast.walk(function) if isinstance(node, ast.Subscript | ast.Attribute))
    measured = (each for call in calls_in(function) if called_name(call) == "len" for each in call.args)
    return any(ast.unparse(node) == name for node in (*indexed, *measured))
