"""A commit for each row. Each one waits for the disk or the server."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.timeline.stacks import short

_SAVED = 0.95  # One commit is left.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("commit"):
        statement = site.statement
        loop = next(iter(statement.enclosing), None)
        if loop is None or not isinstance(loop.node, ast.For | ast.While):
            continue
        # SQLite opens its journal at the first write after a commit.
        writes = [each for each, _ in profile.calls("execute") if each.statement.node in loop.node.body]
        if any(loop.at(node).call("execute") for node in loop.node.body):
            opening = [seen for each in writes for seen in each.own if seen.sample.state == "io" and not seen.beneath]
            yield Match(
                action="commit-once",
                title="Each row is committed by itself",
                place=place_of(statement, call.node),
                why="Each commit waits until the database has made its row safe on the disk.",
                fix=f"Move `{statement.text}` below the loop at {short(loop.place)}, or commit every 1,000th row. "
                "A crash then loses the rows since the last commit.",
                gains=saving(_SAVED, [*site.own, *opening]),
            )
