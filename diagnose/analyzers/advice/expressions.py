"""Small questions about expressions."""

import ast
from typing import NamedTuple

from diagnose.analyzers.lines.match import calls_in
from diagnose.analyzers.source import Call, Statement
from diagnose.analyzers.source.excerpt import last_name
from diagnose.recording.place import Place

_LONGEST_QUOTE = 40  # A longer expression breaks the flow of a sentence.
_INHERITED = ("Queue", "SimpleQueue", "JoinableQueue", "Pipe", "Value", "Array")  # They carry a process's result.


class Started(NamedTuple):
    """What a process or thread is made with."""

    target: str
    call: str
    """The target and its arguments, as a pool would be given them."""
    left_out: list[str]
    """Arguments that only a process which is started by hand can get."""


def started_by_hand(statement: Statement, kind: str) -> Started | None:
    """By the `kind(target=..., args=...)` that is nearest to the statement."""
    makers = (call for call in calls_in(statement.excerpt.tree) if last_name(call.func) == kind)
    for maker in sorted(makers, key=lambda call: abs(call.lineno - statement.node.lineno)):
        keywords = {each.arg: each.value for each in maker.keywords}
        if "target" in keywords:
            target, given = statement.text_of(keywords["target"]), _unpacked(statement, keywords.get("args"))
            left_out = [name for name in given if kind == "Process" and _is_inherited(statement.holding(maker), name)]
            named = [f"**{statement.text_of(keywords['kwargs'])}"] if "kwargs" in keywords else []
            kept = [each for each in given if each not in left_out]
            return Started(target, ", ".join([target, *kept, *named]), left_out)
    return None


def _unpacked(statement: Statement, packed: ast.expr | None) -> list[str]:
    if isinstance(packed, ast.Tuple | ast.List):
        return list(map(statement.text_of, packed.elts))
    return [f"*{statement.text_of(packed)}"] if packed else []


def _is_inherited(statement: Statement, name: str) -> bool:
    made = statement.definition(name)
    return bool(made and made.call(*_INHERITED))


def origin(statement: Statement, node: ast.expr) -> tuple[Statement, ast.expr]:
    """What a name was last assigned, and where. Any other expression is its own origin."""
    if isinstance(node, ast.Name) and (definition := statement.definition(node.id)):
        match definition.node:
            case ast.Assign(targets=[ast.Name()], value=value):
                return definition, value
    return statement, node


def calls_behind(statement: Statement) -> list[tuple[Statement, Call]]:
    """Its own, and those that made what it calls."""
    makers = (made for call in statement.calls for made in statement.definitions(call.receiver))
    return [(each, call) for each in (statement, *makers) for call in each.calls]


def task_in_words(place: Place | None) -> str:
    function = place.function if place else ""
    return f"`{function}`" if function.isidentifier() and function != "main" else "the task"


def quoted(code: str, otherwise: str) -> str:
    return f"`{code}`" if 0 < len(code) <= _LONGEST_QUOTE else otherwise
