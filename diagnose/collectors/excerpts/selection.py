"""Chooses the statements of a file that give its cited lines their meaning. The others become `...`."""

import ast
from collections.abc import Collection, Iterator

from diagnose.collectors.excerpts.splicing import Splice, end_of, line_breaks_in, spliced, start_of

MAX_FUNCTION_CHARACTERS = 12_000  # About 300 lines. Of a longer block, single statements are kept.
MAX_STATEMENT_CHARACTERS = 2_000  # A longer simple statement is a table of data.
MAX_FILE_CHARACTERS = 40_000
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def keep_context(text: str, tree: ast.Module, cited_lines: Collection[int]) -> str:
    kept = _choose(_units(tree, text.split("\n")), cited_lines)
    return spliced(text, _omissions(tree, kept))


def _units(parent: ast.AST, lines: list[str]) -> dict[ast.stmt, int]:
    """The statements that are kept or left out as a whole, with their sizes."""
    units = {}
    for node in _statements_in(parent):
        size = sum(map(len, lines[node.lineno - 1 : node.end_lineno]))
        limit = MAX_FUNCTION_CHARACTERS if _statements_in(node) else MAX_STATEMENT_CHARACTERS
        if size > limit or isinstance(node, ast.ClassDef):
            units.update(_units(node, lines))
        else:
            units[node] = size
    return units


def _choose(sizes: dict[ast.stmt, int], cited_lines: Collection[int]) -> set[ast.stmt]:
    """The cited units, the functions that they name, and the assignments and imports that any of these needs.

    Coroutines are followed to any depth, since one that waits is on no stack, and so is never cited.
    """
    definers: dict[str, list[ast.stmt]] = {}
    for unit in sizes:
        for name in _defined_by(unit):
            definers.setdefault(name, []).append(unit)
    cited = [unit for unit in sizes if any(start_of(unit)[0] <= line <= end_of(unit)[0] for line in cited_lines)]
    queue = list(cited)
    kept: set[ast.stmt] = set()
    room = MAX_FILE_CHARACTERS
    for unit in queue:
        if unit in kept or sizes[unit] > room:
            continue
        kept.add(unit)
        room -= sizes[unit]
        for name in sorted(_names(unit, ast.Load)):
            queue += [each for each in definers.get(name, []) if unit in cited or not isinstance(each, ast.FunctionDef)]
    return kept


def _defined_by(unit: ast.stmt) -> set[str]:
    stored = _names(unit, ast.Store)
    if isinstance(unit, _FUNCTIONS):
        return {unit.name, f"self.{unit.name}", *(name for name in stored if name.startswith("self."))}
    aliases = (node for node in ast.walk(unit) if isinstance(node, ast.alias))
    return stored | {alias.asname or alias.name.partition(".")[0] for alias in aliases}


def _names(unit: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    names = set()
    for node in ast.walk(unit):
        match node:
            case ast.Name(id=name, ctx=context) if isinstance(context, use):
                names.add(name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=context) if isinstance(context, use):
                names.add(f"self.{name}")
    return names


def _omissions(parent: ast.AST, kept: set[ast.stmt]) -> Iterator[Splice]:
    for node in _statements_in(parent):
        if node in kept:
            continue
        if kept.isdisjoint(ast.walk(node)):
            yield Splice(start_of(node), end_of(node), "..." + line_breaks_in(node))
        else:
            yield from _omissions(node, kept)


def _statements_in(parent: ast.AST) -> list[ast.stmt]:
    statements = []
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.stmt):
            statements.append(child)
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            statements += child.body
    return statements
