"""A pandas table that gets its columns one by one. Each new one rebuilds the list of all the others."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement

_SAVED = 0.9  # One table is still built from all the columns.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        match site.statement.node:
            case ast.Assign(targets=[ast.Subscript(value=ast.Name() as table)]):
                storing = [each for each in site.own if _is_storing(each)]
                inserts = any(place.function == "insert" for each in storing for place in each.beneath)
                if inserts and (loop := _filling_loop(site.statement, table)):
                    yield _match(site.statement, table, loop, storing)


def _is_storing(seen: Seen) -> bool:
    return seen.is_in("pandas/") and any(place.function == "_set_item" for place in seen.beneath)


def _filling_loop(statement: Statement, table: ast.Name) -> Statement | None:
    """The outermost that fills one table. None if it may read what it has added."""
    loops = [loop for loop in statement.loops if table.id not in names_in(loop.node, ast.Store)]
    if not loops:
        return None
    nodes = [node for part in getattr(loops[-1].node, "body", []) for node in ast.walk(part)]
    assigned = {name for node in nodes if isinstance(node, ast.Assign) for name in names_in(node, ast.Store)}
    accesses = (node for node in nodes if isinstance(node, ast.Subscript | ast.Attribute))
    harmless = {access.value for access in accesses if _needs_no_new_column(access, assigned)}
    updates = any(isinstance(node, ast.AugAssign) and table.id in names_in(node.target) for node in nodes)
    uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == table.id)
    return loops[-1] if harmless.issuperset(uses) and not updates else None


def _needs_no_new_column(node: ast.AST, assigned: set[str]) -> bool:
    """A name that the loop makes up may be that of a new one."""
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Subscript(slice=ast.Constant()) | ast.Attribute(attr="index"):
            return True
        case ast.Subscript(slice=ast.Name(id=name)):
            return name not in assigned
    return False


def _match(statement: Statement, table: ast.Name, loop: Statement, storing: list[Seen]) -> Match:
    name, columns = table.id, free_name(statement, "columns")
    joined = f"pd.concat([{name}, pd.DataFrame({columns}, index={name}.index)], axis=1)"
    return Match(
        action="join-columns-once",
        title="A table gets its columns one by one",
        place=place_of(statement, table),
        why=f"For each new column, pandas goes through all that `{name}` has so far.",
        fix=f"Collect all new columns in a dict, and join them once after the loop on line {loop.node.lineno}.",
        code=[
            f"{columns} = {{}}  # before the loop",
            statement.with_replaced(table, columns),
            f"{name} = {joined}",
        ],
        gains=saving(_SAVED, storing),
    )
