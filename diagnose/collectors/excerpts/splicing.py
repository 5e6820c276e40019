"""Replaces stretches of a source text."""

import ast
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

Position = tuple[int, int]
"""A line and a column, as `ast` counts them: lines from 1, columns in UTF-8 bytes."""


class Splice(NamedTuple):
    start: Position
    end: Position
    text: str


def start_of(node: ast.stmt | ast.expr) -> Position:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return min(each.lineno for each in [node, *decorators]), node.col_offset


def end_of(node: ast.stmt | ast.expr) -> Position:
    return node.end_lineno or 0, node.end_col_offset or 0


def line_breaks_in(node: ast.stmt | ast.expr) -> str:
    return "\n" * (end_of(node)[0] - start_of(node)[0])


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """A splice that starts inside an earlier one is skipped."""
    data = text.encode()
    line_starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
    pieces, done = [], 0
    for splice in sorted(splices):
        start, end = (line_starts[line - 1] + column for line, column in (splice.start, splice.end))
        if start >= done:
            pieces += [data[done:start], splice.text.encode()]
            done = end
    return b"".join([*pieces, data[done:]]).decode()
