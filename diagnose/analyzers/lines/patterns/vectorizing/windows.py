"""A mean, sum or the like over a window of an array, taken position by position."""

import ast
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from diagnose.analyzers.lines.invariance import varying
from diagnose.analyzers.lines.match import Match, free_name, names_in, place_of, saving
from diagnose.analyzers.lines.passes import most_passes
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.lines.purity import changed_in, is_only_costly_call
from diagnose.analyzers.source import Call, Statement

_REDUCTIONS = ("mean", "sum", "std", "var", "min", "max", "median")
_LARGEST_WINDOW = 200  # In a larger one, NumPy's own work outweighs that of the call.
_FEWEST_PASSES = 100
_SAVED = 0.85


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls(*_REDUCTIONS):
        statement, window = site.statement, _window_in(call)
        if not (window and statement.repeats(call.node) and is_only_costly_call(statement, call)):
            continue
        name, slices = statement.text_of(window.value), getattr(window.slice, "elts", [window.slice])
        is_changed = bool(statement.loops) and name in changed_in(statement, statement.loops[-1].node)
        if is_changed or profile.dimensions(statement, name) != len(slices):
            continue
        widths = [_width(statement, each, varying(statement, call.node)) for each in slices]
        is_brief = 0 < most_passes(profile, statement, call.node) < _FEWEST_PASSES
        if is_brief or not 0 < math.prod(widths) <= _LARGEST_WINDOW:
            continue
        shape, axes = _spelled(widths), _spelled(range(len(slices), 2 * len(slices)))
        starts = ", ".join(statement.text_of(each.lower) for each in slices)
        windows, result = free_name(statement, "windows"), free_name(statement, f"window_{call.name}")
        yield Match(
            action="sliding-window",
            title="A window is moved over an array step by step",
            place=place_of(statement, call.node),
            why=f"Each `{call.name}` of so few numbers costs far more to call than to work out.",
            fix="Work it out for all positions at once, and look each up. Better still, use that array in place of "
            "the loop. It has only the windows that lie wholly inside.",
            code=[
                f"{windows} = np.lib.stride_tricks.sliding_window_view({name}, {shape})  # before the loop",
                f"{result} = np.{call.name}({windows}, axis={axes})  # before the loop",
                call.replaced_by(f"{result}[{starts}]"),
            ],
            gains=saving(_SAVED, site.own),
        )


def _window_in(call: Call) -> ast.Subscript | None:
    """`values[i : i + 5]`, in `values[i : i + 5].mean()` or `np.mean(values[i : i + 5])`."""
    match call.node:
        case ast.Call(func=ast.Attribute(value=ast.Subscript(value=ast.Name()) as window), args=[], keywords=[]):
            return window
        case ast.Call(func=ast.Attribute(), args=[ast.Subscript(value=ast.Name()) as window], keywords=[]):
            return window
    return None


def _width(statement: Statement, node: ast.expr, moving: set[str]) -> int:
    """0 unless it is a slice of a known width, which moves."""
    if not (isinstance(node, ast.Slice) and node.lower and node.upper and not node.step):
        return 0
    ends = [_terms(statement, end) for end in (node.lower, node.upper)]
    lower_at, upper_at = (end.pop("", 0) for end in ends)
    return max(upper_at - lower_at, 0) if ends[0] == ends[1] and names_in(node.lower) & moving else 0


def _terms(statement: Statement, node: ast.expr, sign: int = 1) -> Counter[str]:
    """A sum, by its parts. Whole numbers add up under the empty name."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        terms = _terms(statement, node.left, sign)
        terms.update(_terms(statement, node.right, sign if isinstance(node.op, ast.Add) else -sign))
        return terms
    value = statement.constant(node)
    return Counter({"": sign * value} if type(value) is int else {ast.unparse(node): sign})


def _spelled(numbers: Sequence[int]) -> str:
    return str(tuple(numbers) if len(numbers) > 1 else numbers[0])
