"""A whole array that is compared with one key, key after key: `values[labels == k]`."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, place_of
from diagnose.analyzers.lines.passes import most_passes
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.lines.steadiness import repetition_of
from diagnose.analyzers.source import Statement

_MANY_KEYS = 200  # Sorting the array costs about as much as a hundred comparisons of it.
_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement = site.statement
        has_arithmetic = any(isinstance(node, ast.BinOp) for node in statement.expressions)
        for node in () if has_arithmetic else statement.expressions:
            match node:
                case ast.Subscript(slice=ast.Compare(left=ast.Name() as labels, ops=[ast.Eq()], comparators=[key])):
                    is_array = profile.dimensions(statement, labels.id) == 1
                    if not is_array or most_passes(profile, statement, node) < _MANY_KEYS:
                        continue
                    if repetition_of(statement, labels) and not repetition_of(statement, key):
                        yield Match(
                            action="group-positions",
                            title="A whole array is searched for each key",
                            place=place_of(statement, node),
                            why=f"Each search compares every element of `{labels.id}` with `{statement.text_of(key)}`.",
                            fix="Sort the positions by key once, and look each key up.",
                            code=_grouping(statement, node, labels.id, key),
                            gains={each: _SAVED * each.sample.operator_share for each in site.exact},
                        )


def _grouping(statement: Statement, node: ast.Subscript, labels: str, key: ast.expr) -> list[str]:
    order, keys, starts, rows = (free_name(statement, name) for name in ("order", "keys", "starts", "rows"))
    return [
        f'{order} = np.argsort({labels}, kind="stable")  # once, as are the next two lines',
        f"{keys}, {starts} = np.unique({labels}[{order}], return_index=True)",
        f"{rows} = dict(zip({keys}, np.split({order}, {starts}[1:])))",
        statement.with_replaced(node.slice, f"{rows}.get({statement.text_of(key)}, [])"),
    ]
