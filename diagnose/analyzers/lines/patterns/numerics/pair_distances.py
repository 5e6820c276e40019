"""Distances between all pairs of points, worked out one pair at a time."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Site, compiled_seconds, seconds_of
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.source import Call, Statement
from diagnose.analyzers.source.statement import Comprehension

_METRICS = ("euclidean", "sqeuclidean", "cityblock", "cosine", "chebyshev", "correlation")
_SAVED = 0.85  # The loop still looks each one up.
_IN_LIBRARY = 0.3  # Of the line's time. Less means that the line is slow for another reason.
_LONG = 0.85  # Of its time in compiled code. Points with thousands of numbers gain nothing.

Loop = ast.For | ast.comprehension


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("norm", *_METRICS):
        statement, points = site.statement, _points(call)
        loops = _loops_around(statement, call.node)
        rows = [_row_of(point, loops) for point in points]
        if len(rows) != 2 or not (rows[0] and rows[1]) or rows[0][0] is rows[1][0]:
            continue
        (_, first, first_index), (_, second, second_index) = rows[0], rows[1]
        tables = [statement.text_of(first), statement.text_of(second)]
        outermost = statement.loops[:2][-1].node if statement.loops else statement.node
        changing = filled_by(outermost) | names_in(outermost, ast.Store)
        if changing & (names_in(first) | names_in(second)) or not _is_mostly_overhead(site):
            continue
        name, metric = free_name(statement, "distances"), "" if call.name == "norm" else f', "{call.name}"'
        fix = "Work them all out in one call, above both loops. That takes 8 bytes of memory for each pair."
        if not (first_index and second_index):
            fix += f" Number the points with `enumerate`: `i` in `{tables[0]}`, and `j` in `{tables[1]}`."
        looked_up = f"{name}[{first_index}, {second_index}]" if first_index and second_index else f"{name}[i, j]"
        yield Match(
            action="all-distances",
            title="Distances are worked out one pair at a time",
            place=place_of(statement, call.node),
            why=f"Each call of `{call.callee}` checks its input, which takes far longer than one distance.",
            fix=fix,
            code=[
                "from scipy.spatial.distance import cdist",
                f"{name} = cdist({', '.join(tables)}{metric})  # once",
                call.replaced_by(looked_up),
            ],
            gains=saving(_SAVED, site.own),
        )


def _is_mostly_overhead(site: Site) -> bool:
    inside = [each for each in site.own if each.is_in("linalg/", "scipy/spatial/")]
    seen = [each for each in site.own if each.is_from_outside]
    return seconds_of(inside) > _IN_LIBRARY * seconds_of(site.own) and compiled_seconds(seen) < _LONG * seconds_of(seen)


def _points(call: Call) -> list[ast.expr]:
    match call.node:
        case ast.Call(args=[ast.BinOp(left=one, op=ast.Sub(), right=other)], keywords=[]) if call.name == "norm":
            return [one, other]
        case ast.Call(args=[one, other], keywords=[]) if call.name != "norm":
            return [one, other]
    return []


def _loops_around(statement: Statement, node: ast.expr) -> list[Loop]:
    """The two innermost, if neither can stop early: the rest of the pairs would then be worked out in vain."""
    inner = (each for each in statement.excerpt.ancestors(node) if isinstance(each, Comprehension))
    loops: list[Loop] = [loop for around in inner for loop in reversed(around.generators)]
    loops += [each.node for each in statement.loops if isinstance(each.node, ast.For)]
    stops = any(isinstance(each, ast.Break | ast.Return) for loop in loops[:2] for each in ast.walk(loop))
    return [] if stops else loops[:2]


def _row_of(point: ast.expr, loops: list[Loop]) -> tuple[Loop, ast.expr, str] | None:
    """The loop that picks the point, the table that holds it, and its index if the loop counts."""
    for loop in loops:
        variable, is_count = ast.unparse(loop.target), ast.unparse(loop.iter).startswith("range(")
        if isinstance(point, ast.Subscript) and is_count and ast.unparse(point.slice) == variable:
            return loop, point.value, variable
        if ast.unparse(point) == variable and isinstance(loop.iter, ast.Name | ast.Attribute):
            return loop, loop.iter, ""
    return None
