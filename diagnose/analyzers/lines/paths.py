"""Which variables, or attributes of them, a piece of code surely changes."""

import ast
from collections.abc import Iterable

_CHANGING_METHODS = frozenset(
    "append extend insert add update pop remove clear sort fit partial_fit step set_params load_state_dict".split()
)


def changed_among(paths: Iterable[str], scope: ast.AST) -> list[str]:
    """`paths` are names, or attributes such as `self.table`."""
    changed = _paths_changed_in(scope)
    return [path for path in paths if any(_overlap(path, each) for each in changed)]


def _paths_changed_in(scope: ast.AST) -> set[str]:
    """`model.weights`, for `model.weights[0] = 1`."""
    changed: list[ast.expr] = []
    for node in ast.walk(scope):
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                changed.append(node)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGING_METHODS:
                changed.append(owner)
    return {ast.unparse(node).partition("[")[0] for node in changed}


def _overlap(one: str, other: str) -> bool:
    """`self.table` stays as it is when only `self.weights` is set."""
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
