"""A whole table that is searched for the rows of one key, key after key."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant, varying
from diagnose.analyzers.lines.match import Match, free_name, is_repeated, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.source import Statement

_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        for node in site.statement.expressions:
            match node:
                case ast.Subscript(
                    value=ast.Attribute(value=table, attr="loc") | table,
                    slice=ast.Compare(left=column, ops=[ast.Eq()], comparators=[key]),
                    ctx=ast.Load(),
                ) if _is_search(profile, site, table, column, key):
                    yield _match(site, node, table, column, key)


def _is_search(profile: Profile, site: Site, table: ast.expr, column: ast.expr, key: ast.expr) -> bool:
    statement = site.statement
    is_own_column = isinstance(column, ast.Attribute | ast.Subscript) and ast.dump(column.value) == ast.dump(table)
    if not is_own_column or not is_repeated(profile, site, table):
        return False
    return _stays(statement, column) and not is_invariant(statement, key)


def _stays(statement: Statement, column: ast.expr) -> bool:
    """Groups pay only if they serve many searches."""
    if not statement.repeats(column):
        return is_invariant(statement, column)
    names = names_in(column)
    written = (
        node
        for loop in statement.loops[-1:]
        for node in ast.walk(loop.node)
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
    )
    return not names & varying(statement, column) and not any(names & names_in(node.value) for node in written)


def _searches(seen: Seen) -> bool:
    """To copy the rows that match takes as long as before."""
    functions = [place.function for place in seen.beneath]
    is_masking = "__eq__" in functions[:2] or functions[-1:] in (["_getitem_bool_array"], ["_getbool_axis"])
    return is_masking and seen.is_in("pandas/")


def _match(site: Site, node: ast.Subscript, table: ast.expr, column: ast.expr, key: ast.expr) -> Match:
    statement, text = site.statement, site.statement.text_of
    groups = free_name(statement, "groups")
    return Match(
        action="group-once",
        title="A whole table is searched for each key",
        place=place_of(statement, node),
        why=f"Each search compares every row of `{text(column)}` with `{text(key)}`.",
        fix=f"Group `{text(table)}` once, and look each key up. A key with no rows then raises `KeyError`.",
        code=[
            f"{groups} = {text(table)}.groupby({text(column)})  # once, where `{text(table)}` is made",
            statement.with_replaced(node, f"{groups}.get_group({text(key)})"),
        ],
        gains=saving(_SAVED, filter(_searches, site.own)),
    )
