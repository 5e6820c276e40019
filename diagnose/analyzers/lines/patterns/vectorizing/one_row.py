"""A model that is asked for one row at a time. Each call checks its input and sets up its work anew."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, is_repeated, place_of, saving
from diagnose.analyzers.lines.passes import carried_names
from diagnose.analyzers.lines.patterns.vectorizing.hidden_loop import overhead
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Call, Statement

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")
_SAVED = 0.9  # The model's own arithmetic is left.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        call = one_row_call(site.statement)
        if call and is_repeated(profile, site, call.node):
            fix, code = all_rows_at_once(call)
            inside = [each for each in site.seen if any(place.function == call.name for place in each.beneath[:3])]
            yield Match(
                action="all-rows",
                title="A model is called for one row at a time",
                place=place_of(site.statement, call.node),
                why=f"Each call of `{call.callee}` has a fixed cost, which is far more than one row takes.",
                fix=fix,
                code=code,
                gains=saving(_SAVED, overhead(inside, call)),
            )


def one_row_call(statement: Statement) -> Call | None:
    """One that could as well be given all rows at once."""
    calls = (call for call in statement.calls if call.name in _METHODS and call.receiver and call.node.args)
    found = next((call for call in calls if _is_one_row(call.node.args[0])), None)
    return None if found is None or _feeds_itself(statement) else found


def all_rows_at_once(call: Call) -> tuple[str, list[str]]:
    """The advice, and its code."""
    prose = f"Collect the rows first, and call `{call.callee}` once for all of them. It gives one result for each row."
    return prose, [f"results = {call.callee}(rows)"]


def _is_one_row(node: ast.expr) -> bool:
    match node:
        case ast.List(elts=[item]):
            return not isinstance(item, ast.Starred)
        case ast.Call(args=[ast.Constant(value=1), _]) if called_name(node) == "reshape":
            return True
        case ast.Call(args=[inner, *_]) if called_name(node) in ("array", "DataFrame"):
            return _is_one_row(inner)
        case ast.Subscript(slice=ast.Slice(lower=ast.expr() as lower, upper=ast.expr() as upper)):
            return ast.unparse(upper) == f"{ast.unparse(lower)} + 1"
        case ast.Subscript(slice=ast.List(elts=[_])):
            return ast.unparse(node.value).endswith("loc")
    return False


def _feeds_itself(statement: Statement) -> bool:
    """A forecast or a simulation makes each row from the last result."""
    return any(not isinstance(loop.node, ast.For) or carried_names(loop, statement) for loop in statement.loops[:1])
