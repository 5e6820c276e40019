"""The ways out of a loop, each as the comparisons that must hold for it to be taken."""

import ast
from collections.abc import Iterator

from msgspec import Struct

from diagnose.collectors.loops.expressions import called, path_of, substitute
from diagnose.collectors.loops.flow import Flow
from diagnose.collectors.loops.writes import Loop, Module

_SAMENESS = frozenset(("allclose", "isclose", "array_equal", "array_equiv", "equal"))
_REDUCTIONS = frozenset(("all", "any", "bool", "item", "compute"))
_MAX_INDIRECTION = 4

Guards = tuple[tuple[ast.expr, bool], ...]


class Below(Struct, frozen=True):
    """The loop ends when `small` is below `large`."""

    small: ast.expr
    large: ast.expr
    or_equal: bool


class Same(Struct, frozen=True):
    one: ast.expr
    other: ast.expr
    text: ast.expr


class Other(Struct, frozen=True):
    """A condition that is no comparison, or one that could not be followed."""

    node: ast.expr


Condition = Below | Same | Other


class Exits:
    def __init__(self, loop: Loop, flow: Flow, module: Module) -> None:
        self._flow, self._module = flow, module
        self._statements = list(_guarded(loop.body, (), in_inner_loop=False))
        self.conditions: list[Condition] = []
        self.joined: set[Condition] = set()
        """Those that end the loop only together with another."""
        if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
            self.conditions += self._split(loop.test, False, 0)
        for statement, guards, in_inner_loop in self._statements:
            if isinstance(statement, (ast.Return, ast.Raise)) or (
                isinstance(statement, ast.Break) and not in_inner_loop
            ):
                self.conditions += self._split_all(guards, 0) or [Other(ast.Constant(True))]

    def _split_all(self, guards: Guards, depth: int) -> list[Condition]:
        found = [condition for test, holds in guards for condition in self._split(test, holds, depth)]
        if sum(holds for _, holds in guards) > 1:
            self.joined.update(found)
        return found

    def _split(self, test: ast.expr, holds: bool, depth: int) -> Iterator[Condition]:
        """The plain conditions in `test`, given that the loop ends when its truth is `holds`."""
        match test:
            case ast.BoolOp(values=parts, op=joiner):
                found = [condition for part in parts for condition in self._split(part, holds, depth)]
                if isinstance(joiner, ast.And) == holds:
                    self.joined.update(found)
                yield from found
            case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr() as bitwise, right=right):
                joiner = ast.And() if isinstance(bitwise, ast.BitAnd) else ast.Or()
                yield from self._split(ast.BoolOp(joiner, [left, right]), holds, depth)
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                yield from self._split(operand, not holds, depth)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                for one, op, other in zip([left, *rest], ops, rest, strict=False):
                    yield _comparison(one, op, other, holds, test)
            case ast.Call(args=[one, other, *_]) if called(test) in _SAMENESS and holds:
                yield Same(one, other, test)
            case ast.Call(args=[inner, *_]) | ast.Call(func=ast.Attribute(value=inner)) if called(test) in _REDUCTIONS:
                yield from self._split(inner.elt if isinstance(inner, ast.GeneratorExp) else inner, holds, depth)
            case _:
                followed = self._follow(test, holds, depth + 1) if depth < _MAX_INDIRECTION else []
                yield from followed or [Other(test)]

    def _follow(self, test: ast.expr, holds: bool, depth: int) -> list[Condition]:
        """Look into a helper function, or at what sets a flag."""
        if isinstance(test, ast.Call):
            body = _returned(test, self._module)
            return list(self._split(body, holds, depth)) if body else []
        flag = path_of(test)
        found: list[Condition] = []
        for write in self._flow.writes_to(flag or ""):
            if isinstance(write.value, ast.Constant):
                guards = next((g for s, g, _ in self._statements if getattr(s, "value", None) is write.value), ())
                if bool(write.value.value) == holds:
                    found += self._split_all(guards, depth)
                elif guards:  # `changed = True` keeps the loop going, so it ends when the guard fails.
                    found += self._split(guards[-1][0], not guards[-1][1], depth)
            elif write.value is not None:
                found += self._split(write.value, holds, depth)
        return found


def _returned(call: ast.Call, module: Module) -> ast.expr | None:
    """What a small helper returns, in the caller's names."""
    helper = module.helper(call)
    if helper is None:
        return None
    function, names = helper
    for statement in function.body[:6]:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                names[name] = substitute(value, names)
            case ast.Return(value=ast.expr() as value):
                return substitute(value, names)
    return None


def _comparison(one: ast.expr, op: ast.cmpop, other: ast.expr, holds: bool, whole: ast.expr) -> Condition:
    if isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
        small, large = (one, other) if isinstance(op, (ast.Lt, ast.LtE)) == holds else (other, one)
        return Below(small, large, or_equal=isinstance(op, (ast.LtE, ast.GtE)) == holds)
    if isinstance(op, (ast.Eq, ast.NotEq)) and isinstance(op, ast.Eq) == holds:
        return Same(one, other, ast.Compare(one, [ast.Eq()], [other]))
    is_of_variables = not isinstance(one, ast.Constant) and not isinstance(other, ast.Constant)
    if isinstance(op, (ast.Is, ast.IsNot)) and isinstance(op, ast.Is) == holds and is_of_variables:
        return Same(one, other, ast.Compare(one, [ast.Is()], [other]))
    return Other(whole)


def _guarded(body: list[ast.stmt], guards: Guards, in_inner_loop: bool) -> Iterator[tuple[ast.stmt, Guards, bool]]:
    """Each simple statement, with the tests that lead to it."""
    for statement in body:
        match statement:
            case ast.If(test=test):
                yield from _guarded(statement.body, (*guards, (test, True)), in_inner_loop)
                yield from _guarded(statement.orelse, (*guards, (test, False)), in_inner_loop)
                if isinstance(statement.body[-1], ast.Continue):
                    guards = (*guards, (test, False))
            case ast.For() | ast.While():
                yield from _guarded(statement.body, guards, in_inner_loop=True)
                yield from _guarded(statement.orelse, guards, in_inner_loop)
            case ast.With():
                yield from _guarded(statement.body, guards, in_inner_loop)
            case ast.Try():
                yield from _guarded([*statement.body, *statement.orelse], guards, in_inner_loop)
            case _:
                yield statement, guards, in_inner_loop
