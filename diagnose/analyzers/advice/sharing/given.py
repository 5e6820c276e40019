"""Which of the user's variables every task is given."""

import ast

from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.advice.handout import Handout
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.lines.iteration import iteration_around
from diagnose.analyzers.lines.match import calls_in, names_in
from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.excerpt import last_name
from diagnose.recording.model import Payload


def unchanging_names(handout: Handout) -> list[str]:
    """The variables that every task is given."""
    statement = handout.statement
    passed: list[ast.expr] = []
    match handout.callable:
        case ast.Call(func=func, args=[inner, *fixed], keywords=keywords) if last_name(func) == "partial":
            passed += [*_owner_of(inner), *fixed, *(each.value for each in keywords)]
        case ast.Lambda(body=ast.Call(args=arguments), args=taken):
            passed += [each for each in arguments if last_name(each) not in {own.arg for own in taken.args}]
        case function:
            passed += _owner_of(function)
    options = (*handout.method.options, handout.method.batch, "args", "iterable", "func")
    keywords_passed = [each.value for each in handout.call.node.keywords if each.arg not in options]
    if isinstance(handout.packed_keywords, ast.Dict):
        keywords_passed += handout.packed_keywords.values
    if loop := handout.iteration:
        given = [*handout.arguments, *keywords_passed]
        passed += [each for each in given if loop.changing_names.isdisjoint(names_in(each))]
    elif handout.method.maps:
        passed += keywords_passed
    if handout.method.maps:
        passed += [value for items in handout.call.node.args[1:] for value in _in_every_item(statement, items)]
    names = [statement.text_of(each) for each in passed if last_name(each) and _may_be_data(statement, each)]
    return list(dict.fromkeys(names))


def plain_names(handout: Handout) -> list[str]:
    """Those of `unchanging_names` that hold the value itself, and no handle to it."""
    return [name for name in unchanging_names(handout) if not _is_lazy(handout.statement, name)]


def _owner_of(function: ast.expr) -> list[ast.expr]:
    return [function.value] if isinstance(function, ast.Attribute) else []


def _in_every_item(statement: Statement, items: ast.expr) -> list[ast.expr]:
    """`table`, in `[(row, table) for row in rows]`, `zip(rows, repeat(table))` or `jobs.append((row, table))`."""
    found: list[ast.expr] = []
    calls = calls_in(statement.function or statement.excerpt.tree)
    appended = [call for call in calls if ast.unparse(call.func) == f"{statement.text_of(items)}.append"]
    for node in (node for source in (origin(statement, items)[1], *appended) for node in ast.walk(source)):
        match node:
            case ast.Call(func=func, args=[value, *_]) if last_name(func) == "repeat":
                found.append(value)
            case ast.Tuple(elts=values, ctx=ast.Load()) if loop := iteration_around(statement, node):
                found += [value for value in values if loop.changing_names.isdisjoint(names_in(value))]
    return found


def _may_be_data(statement: Statement, node: ast.expr) -> bool:
    definition = statement.definition(statement.text_of(node).partition(".")[0])
    if definition and isinstance(definition.node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
        return False
    return not isinstance(statement.constant(node), int | float | str)


def largest(statement: Statement, names: list[str], payload: Payload | None) -> list[str]:
    """Those that were made by the class of what was measured; all, if that does not tell."""
    made_by = f"{payload.type_name}(" if payload else "\n"
    return [name for name in names if (made := statement.definition(name)) and made_by in made.text] or names


def is_set_in_branch(statement: Statement, name: str) -> bool:
    made = statement.definition(name)
    branches = [node for node in made.excerpt.ancestors(made.node) if isinstance(node, ast.If)] if made else []
    return not set(branches) <= set(statement.excerpt.ancestors(statement.node))


def _is_lazy(statement: Statement, name: str) -> bool:
    made = statement.definition(name)
    return bool(made and made.call(graph_calls.DELAY, "scatter"))
