"""All results so far, written out again after each new one."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Statement

_TAKE_DATA = ("dump", "save", "savetxt")
_METHODS = ("to_csv", "to_parquet", "to_pickle", "to_json", "to_excel")
_SAVED = 0.95  # The last write is left.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls(*_TAKE_DATA, *_METHODS):
        statement = site.statement
        is_in_every_pass = not any(isinstance(each.node, ast.If) for each in _blocks_in_loop(statement))
        if not (statement.loops and is_in_every_pass):
            continue
        written = call.node.args if call.name in _TAKE_DATA else [call.node.func]
        growing = {name for node in written for name in names_in(node)} & _growing(statement.loops[0])
        if growing:
            yield Match(
                action="write-less-often",
                title="All results are written again for each new one",
                place=place_of(statement, call.node),
                why=f"`{min(growing)}` grows in each pass, and each pass writes all of it. Twice the results take "
                "four times as long.",
                fix="Write it once, below the loop. If a crash must not lose the work, also write it in every "
                "hundredth pass, or append only the new result to a file.",
                gains=saving(_SAVED, site.seen),
            )


def _blocks_in_loop(statement: Statement) -> list[Statement]:
    first_line = statement.loops[0].node.lineno if statement.loops else 0
    return [each for each in statement.enclosing if each.node.lineno > first_line]


def _growing(loop: Statement) -> set[str]:
    """The lists and dicts that the loop adds to, and neither empties nor makes anew."""
    added, reset = set(), names_in(loop.node, ast.Store)
    for node in ast.walk(loop.node):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend")):
                added.add(name)
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()) if _starts_empty(loop, name):
                added.add(name)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="clear" | "pop" | "popleft")):
                reset.add(name)
    return added - reset


def _starts_empty(loop: Statement, name: str) -> bool:
    made = loop.definition(name)
    return bool(made and made.text == f"{name} = {{}}")
