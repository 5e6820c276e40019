"""Small questions about expressions."""

import ast

from diagnose.analyzers.source import Call, Statement
from diagnose.recording.place import Place

_LONGEST_QUOTE = 40  # A longer expression breaks the flow of a sentence.


def started_by_hand(statement: Statement, kind: str) -> tuple[str, str] | None:
    """Of a `kind(target=..., args=...)` near the statement: the target, and the target followed by its arguments."""
    for node in ast.walk(statement.excerpt.tree):
        if isinstance(node, ast.Call) and last_name(node.func) == kind:
            keywords = {each.arg: each.value for each in node.keywords}
            if "target" in keywords:
                target, packed = statement.text_of(keywords["target"]), keywords.get("args")
                arguments = map(statement.text_of, packed.elts) if isinstance(packed, ast.Tuple | ast.List) else []
                return target, ", ".join([target, *arguments])
    return None


def last_name(node: ast.expr | None) -> str:
    """`score`, for `score` and `model.score`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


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
