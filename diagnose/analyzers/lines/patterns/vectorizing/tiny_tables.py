"""A table that is built for each row, only to be joined with the others."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, calls_in, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Call

_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("DataFrame"):
        statement, row = site.statement, _only_row(call)
        adding = statement.call("append")
        if not (row and adding and adding.node.args == [call.node] and statement.loops):
            continue
        scope = statement.function or statement.excerpt.tree
        given = (each for each in calls_in(scope) if adding.receiver in names_in(each))
        joins = [each for each in given if called_name(each) == "concat"]
        if joins:
            joining = [seen for each in profile.sites if joins[0] in each.statement.expressions for seen in each.own]
            yield Match(
                action="collect-dicts",
                title="A table is built for each row",
                place=place_of(statement, call.node),
                why="To build a `DataFrame` of one row takes about as long as one of thousands.",
                fix=f"Collect plain dicts, and build one table in place of the `concat` on line {joins[0].lineno}.",
                code=[call.replaced_by(row), f"{call.callee}({adding.receiver})"],
                gains=saving(_SAVED, (each for each in (*site.own, *joining) if each.is_in("pandas/"))),
            )


def _only_row(call: Call) -> str:
    """As a dict; empty unless the call plainly makes one row."""
    match call.node.args, call.node.keywords:
        case [ast.List(elts=[ast.Dict() as row])], []:
            return call.text_of(row)
        case [ast.Dict(keys=keys, values=columns)], []:
            cells = [each.elts[0] for each in columns if isinstance(each, ast.List) and len(each.elts) == 1]
            pairs = (f"{call.text_of(key)}: {call.text_of(cell)}" for key, cell in zip(keys, cells, strict=False))
            return f"{{{', '.join(pairs)}}}" if len(cells) == len(columns) else ""
    return ""
