"""A product of matrices of integers. BLAS has none, so NumPy falls back on a plain loop."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Site, compiled_seconds, seconds_of
from diagnose.analyzers.source import Statement

_SAVED = 0.85  # The two conversions are left.
_COMPILED = 0.9  # Of the function's time. Small products leave more than the rest to the Python code around them.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement = site.statement
        product = next((node for node in statement.expressions if len(_factors(node)) > 1), None)
        factors = _factors(product) if product else []
        if not (product and all(_is_integer_matrix(profile, statement, each) for each in factors)):
            continue
        if not _is_large(profile, site):
            continue
        first = _array_in(factors[0])
        floats = " @ ".join(f"{statement.text_of(each)}.astype(float)" for each in factors)
        yield Match(
            action="multiply-floats",
            title="Matrices of integers are multiplied without BLAS",
            place=place_of(statement, product),
            why=f"`{first}` holds integers, and NumPy's fast matrix product is only for floats.",
            fix="Multiply as floats, and convert back. That is exact while every sum stays below 9e15.",
            code=[statement.with_replaced(product, f"({floats}).astype({first}.dtype)")],
            gains=saving(_SAVED, site.exact),
        )


def _factors(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, op=ast.MatMult(), right=right):
            return [*_factors(left), *_factors(right)]
        case ast.Call(args=[left, right], keywords=[]) if called_name(node) in ("dot", "matmul"):
            return [*_factors(left), *_factors(right)]
        case ast.Call(func=ast.Attribute(value=left, attr="dot"), args=[right], keywords=[]):
            return [*_factors(left), *_factors(right)]
    return [node]


def _array_in(factor: ast.expr) -> str:
    return ast.unparse(factor).removesuffix(".T")


def _is_integer_matrix(profile: Profile, statement: Statement, factor: ast.expr) -> bool:
    return profile.dimensions(statement, _array_in(factor)) == 2 and profile.holds_integers(
        statement, _array_in(factor)
    )


def _is_large(profile: Profile, site: Site) -> bool:
    """The sizes of arrays are not recorded."""
    function = site.statement.function
    around = {seen for each in profile.sites if each.statement.function is function for seen in each.own}
    return compiled_seconds(site.exact) > _COMPILED * seconds_of(around) > 0
