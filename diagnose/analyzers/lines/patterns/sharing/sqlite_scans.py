"""Rows that are looked up again and again in an SQLite table that has no index for them."""

import ast
import re
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Statement

_LOOK_UP = re.compile(r"\s*select\b[^()]*(?:\([^()]*\)[^()]*)*?\bfrom\s+(\w+)\s+where\s+(\w+)\s*=\s*[?:]", re.I)
_SAVED = 0.9  # Python's own part of each query stays.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("execute"):
        statement = site.statement
        found = _LOOK_UP.match(str(statement.constant(call.argument("sql", 0))))
        if not (found and is_repeated(profile, site, call.node) and _is_made_without_index(statement, found[1])):
            continue
        table, column = found.groups()
        yield Match(
            action="add-index",
            title="Each look-up reads the whole table",
            place=place_of(statement, call.node),
            why=f"The table `{table}` has no index, so SQLite goes through all its rows to find one `{column}`.",
            fix="Make an index once, after the table is filled.",
            code=[f'{call.receiver}.execute("CREATE INDEX IF NOT EXISTS {table}_{column} ON {table} ({column})")'],
            gains=saving(_SAVED, (each for each in site.own if not each.beneath)),
        )


def _is_made_without_index(statement: Statement, table: str) -> bool:
    """Of a table that another program made, nothing is known."""
    nodes = ast.walk(statement.excerpt.tree)
    text = ";".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    is_made = re.search(rf"create\s+table\s+(if\s+not\s+exists\s+)?{table}\b", text, re.I)
    may_have_index = re.search(r"\b(primary\s+key|unique|create\s+index)\b", text, re.I)
    return bool(is_made and not may_have_index and statement.definitions("sqlite3"))
