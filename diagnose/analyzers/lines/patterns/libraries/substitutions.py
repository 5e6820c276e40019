"""A SymPy formula that is turned into a number by `subs`, value after value."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, called_name, free_name, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Call

_TO_NUMBER = ("float", "evalf", "n", "N")
_SAVED = 0.97


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("subs"):
        statement, number, pairs = site.statement, _made_a_number(call), _pairs(call)
        if not (number and pairs and isinstance(call.node.func, ast.Attribute)):
            continue
        fixed = [call.node.func.value, *(symbol for symbol, _ in pairs)]
        if not (all(is_invariant(statement, each) for each in fixed) and is_repeated(profile, site, call.node)):
            continue
        name = free_name(statement, "formula")
        symbols, values = (", ".join(map(call.text_of, side)) for side in zip(*pairs, strict=True))
        yield Match(
            action="lambdify",
            title="A formula is worked out symbol by symbol",
            place=place_of(statement, call.node),
            why=f"`subs` builds a new formula from `{call.receiver}` each time, and only then is it made a number.",
            fix="Turn the formula into a function once. It computes with floats.",
            code=[
                "from sympy import lambdify",
                f"{name} = lambdify([{symbols}], {call.receiver})  # once",
                statement.with_replaced(number, f"{name}({values})"),
            ],
            gains=saving(_SAVED, (each for each in site.own if each.is_in("sympy/"))),
        )


def _made_a_number(call: Call) -> ast.Call | None:
    """The call around it that does so. One that asks for more digits needs SymPy."""
    around = next((each for each in call.excerpt.ancestors(call.node) if not isinstance(each, ast.Attribute)), None)
    is_plain = isinstance(around, ast.Call) and not around.keywords and around.args in ([], [call.node])
    return around if isinstance(around, ast.Call) and is_plain and called_name(around) in _TO_NUMBER else None


def _pairs(call: Call) -> list[tuple[ast.expr, ast.expr]]:
    """Each symbol with its value."""
    match call.node.args:
        case [symbol, value]:
            return [(symbol, value)]
        case [ast.Dict(keys=keys, values=values)] if all(keys):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
        case [ast.List(elts=items)]:
            tuples = (each.elts for each in items if isinstance(each, ast.Tuple))
            pairs = [(each[0], each[1]) for each in tuples if len(each) == 2]
            return pairs if len(pairs) == len(items) else []
    return []
