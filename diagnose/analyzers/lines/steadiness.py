"""Whether an expression runs again and again on the same input, and what repeats it."""

import ast

from msgspec import Struct

from diagnose.analyzers.lines.invariance import mentions, passed_for
from diagnose.analyzers.lines.match import called_name, names_in
from diagnose.analyzers.lines.purity import changed_in, globals_changed_by, inputs_of, mutated_in
from diagnose.analyzers.source import Statement, parameters
from diagnose.analyzers.source.statement import Comprehension

_DEEPEST = 3  # Callers that are followed.


class Repetition(Struct, frozen=True):
    by: ast.stmt
    """A loop, a function, or the statement itself where it has a comprehension or a lambda."""
    varying: set[str]
    """The names that differ from one time to the next."""


def repetition_of(statement: Statement, node: ast.expr, depth: int = 0) -> Repetition | None:
    """The innermost one; None if the input of `node` may change in it."""
    inputs = inputs_of(statement, node)
    if inner := [each for each in statement.excerpt.ancestors(node) if _repeats(each, node)]:
        given = {each.arg for around in inner for each in ast.walk(around) if isinstance(each, ast.arg)}
        found = Repetition(statement.node, given | changed_in(statement, inner[-1]))
    elif statement.loops:
        found = Repetition(statement.loops[0].node, changed_in(statement, statement.loops[0].node))
    elif isinstance(function := statement.function, ast.FunctionDef):
        read = inputs & set(parameters(function))
        fixed = {name for name in read if _is_always_given(statement, function, name, depth)}
        changed = changed_in(statement, function) | _changed_elsewhere(statement, function)
        found = Repetition(function, changed | (set(parameters(function)) - fixed))
    else:
        return None
    return None if inputs & found.varying else found


def _repeats(around: ast.AST, node: ast.expr) -> bool:
    if isinstance(around, Comprehension):
        return node not in ast.walk(around.generators[0].iter)
    return isinstance(around, ast.Lambda)


def _changed_elsewhere(statement: Statement, function: ast.FunctionDef) -> set[str]:
    """What may change between two calls: any variable of a function around it, and globals that do not stay put."""
    excerpt = statement.excerpt
    changed: set[str] = set()
    for around in excerpt.ancestors(function):
        if isinstance(around, ast.FunctionDef | ast.AsyncFunctionDef):
            changed |= names_in(around, ast.Store) | set(parameters(around))
    for node in ast.walk(excerpt.tree):
        if isinstance(node, ast.FunctionDef):
            changed |= globals_changed_by(statement, node)
        elif isinstance(node, ast.For | ast.While) and statement.at(node).function is None:
            changed |= names_in(node, ast.Store) | mutated_in(statement.at(node), node)
    own = set(parameters(function))
    return changed - own


def _is_always_given(statement: Statement, function: ast.FunctionDef, name: str, depth: int) -> bool:
    """Only where one place uses the function, and shows what it passes for this parameter."""
    match mentions(statement, function.name):
        case [use] if depth < _DEEPEST:
            user = statement.holding(use)
            calls = [each for each in statement.excerpt.ancestors(use) if isinstance(each, ast.Call)]
            is_bound = bool(calls) and called_name(calls[0]) == "partial"
            given = passed_for(statement, function, use, name)
            return any(is_bound or repetition_of(user, node, depth + 1) for node in given)
    return False
