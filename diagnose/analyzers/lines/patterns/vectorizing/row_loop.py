"""A loop of the user's that takes a table's rows one at a time: `iterrows`, or `iloc` and its kin."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site, in_library
from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.statement import Comprehension
from diagnose.recording.place import Place

_INDEXERS = ("iloc", "loc", "at", "iat")
_ACCESS = ("iterrows", "__getitem__", "__getattr__", "__setitem__", *_INDEXERS)
_TITLE = "A table is worked through row by row"
_SAVED = 0.93  # A named tuple costs some fifteen times less than a Series.


def find(profile: Profile) -> Iterator[Match]:
    loops: dict[ast.For | ast.comprehension, tuple[Statement, list[Site]]] = {}
    for site in profile.sites:
        for statement in (site.statement, *site.statement.loops):
            for loop in _loops_in(statement):
                loops.setdefault(loop, (statement, []))[1].append(site)
    for loop, (statement, sites) in loops.items():
        gains = saving(_SAVED, (each for site in sites for each in site.seen if _fetches(each)))
        match loop.iter, loop.target:
            case ast.Call(func=ast.Attribute(value=table, attr="iterrows")) as call, ast.Tuple(elts=[index, row]):
                why = f"`iterrows` builds a Series for each row of `{statement.text_of(table)}`."
                header = _plain_rows(statement, *map(statement.text_of, (table, index, row)))
                yield _match(place_of(statement, call), why, statement.text_of(table), header, gains)
            case rows, ast.Name(id=counter) if _counts_rows(statement, rows):
                if indexer := _indexer(statement, counter):
                    why = f"`{statement.text_of(indexer)}` fetches one row or cell at a time, which is slow in pandas."
                    table_name = statement.text_of(getattr(indexer.value, "value", None))
                    yield _match(place_of(statement, indexer), why, table_name, _as_tuples(table_name, "row"), gains)


def _loops_in(statement: Statement) -> list[ast.For | ast.comprehension]:
    if isinstance(statement.node, ast.For):
        return [statement.node]
    if hasattr(statement.node, "body"):
        return []
    return [each for node in ast.walk(statement.node) if isinstance(node, Comprehension) for each in node.generators]


def _fetches(seen: Seen) -> bool:
    """A lazy table hands its rows on from pandas."""
    frames = seen.beneath[: 2 if seen.beneath and seen.beneath[0].function == "iterrows" else 1]
    return any(in_library(place, "pandas/") and place.function in _ACCESS for place in frames)


def _counts_rows(statement: Statement, rows: ast.expr) -> bool:
    text = ast.unparse(rows)
    bounds = " ".join([text, *(each.text for name in names_in(rows) for each in statement.definitions(name))])
    return text.endswith(".index") or (text.startswith("range(") and ("len(" in bounds or ".shape" in bounds))


def _indexer(statement: Statement, counter: str) -> ast.Subscript | None:
    for node in ast.walk(statement.node):
        match node:
            case ast.Subscript(value=ast.Attribute(attr=name), slice=ast.Tuple(elts=[row, _]) | row):
                if name in _INDEXERS and counter in names_in(row) and isinstance(row, ast.Name | ast.BinOp):
                    return node
        match node:
            case ast.Subscript(value=ast.Subscript(slice=ast.Constant(value=str())), slice=ast.Name(id=index)):
                if index == counter:
                    return node
    return None


def _plain_rows(statement: Statement, table: str, index: str, row: str) -> str:
    """The loop's header. A named tuple has no name for a column such as "unit price"."""
    nodes = list(ast.walk(statement.node))
    keys = (node.slice for node in nodes if isinstance(node, ast.Subscript) and ast.unparse(node.value) == row)
    columns = [statement.constant(key) for key in keys]
    uses_index = index in names_in(statement.node)
    if all(isinstance(each, str) and each.isidentifier() for each in columns):
        return _as_tuples(table, row) + f", and {index} is {row}.Index" * uses_index
    records = f'{table}.to_dict("records")'
    return f"for {index}, {row} in zip({table}.index, {records}):" if uses_index else f"for {row} in {records}:"


def _as_tuples(table: str, row: str) -> str:
    return f"for {row} in {table}.itertuples():  # a column is {row}.column_name"


def _match(place: Place, why: str, table: str, header: str, gains: dict[Seen, float]) -> Match:
    return Match(
        action="plain-rows",
        title=_TITLE,
        place=place,
        why=why,
        fix=f"Compute on whole columns of `{table}` if you can. If it must be a loop, take plain rows, and collect "
        "the results in a list.",
        code=[header],
        gains=gains,
    )
