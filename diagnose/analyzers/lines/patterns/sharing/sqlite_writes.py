"""Workers that write to one SQLite file, which lets in one writer at a time."""

import ast
import re
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site, seconds_of
from diagnose.analyzers.source import Call, Statement
from diagnose.recording.model import Worker

_WRITE = re.compile(r"\s*(insert|update|delete|replace|begin)\b", re.IGNORECASE)
_SAVED = 0.95  # One transaction still has to reach the disk.


def find(profile: Profile) -> Iterator[Match]:
    calls = profile.calls("execute", "executemany", "to_sql")
    writes = [(site, call) for site, call in calls if _waits(site) and _writes_to_shared_file(site.statement, call)]
    if not writes or profile.view.peak_lanes < 2:
        return
    site, call = max(writes, key=lambda write: seconds_of(_waits(write[0])))
    committing = (each for each, _ in profile.calls("commit") if each.statement.function is site.statement.function)
    waits = [seen for each in (*(each for each, _ in writes), *committing) for seen in _waits(each)]
    yield Match(
        action="write-in-one-place",
        title="Workers take turns to write to one SQLite file",
        place=place_of(site.statement, call.node),
        why="SQLite lets in one writer at a time. The others wait here, from its first write until it commits.",
        fix=f"Let `{site.statement.place.function}` return its rows and write nothing. Write them all in the main "
        "process, with one `executemany` and one commit.",
        gains=saving(_SAVED, waits),
    )


def _waits(site: Site) -> list[Seen]:
    return [each for each in site.own if each.sample.state == "io" and isinstance(each.owner, Worker)]


def _writes_to_shared_file(statement: Statement, call: Call) -> bool:
    is_write = call.name == "to_sql" or _WRITE.match(_sql_of(statement, call))
    openings = [node for node in ast.walk(statement.function or statement.excerpt.tree) if _opens_sqlite(node)]
    if not openings:  # The connection is handed in, or kept from an initializer.
        openings = [node for node in ast.walk(statement.excerpt.tree) if _opens_sqlite(node)]
    return bool(is_write and openings) and all(_is_one_file(statement, node) for node in openings)


def _sql_of(statement: Statement, call: Call) -> str:
    sql = call.argument("sql", 0)
    return str(statement.constant(sql.values[0] if isinstance(sql, ast.JoinedStr) and sql.values else sql))


def _opens_sqlite(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "sqlite3.connect"


def _is_one_file(statement: Statement, opening: ast.AST) -> bool:
    holder = next(each for each in statement.excerpt.ancestors(opening) if isinstance(each, ast.stmt))
    return is_invariant(statement.at(holder), opening)
