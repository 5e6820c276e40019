"""How a loop counts its iterations, and what limits them."""

import ast
import math
from collections.abc import Iterable, Mapping

from msgspec import Struct

from diagnose.collectors.loops.exits import Below, Condition, Exits, Same
from diagnose.collectors.loops.expressions import called, evaluate, path_of, paths_in
from diagnose.collectors.loops.flow import Flow
from diagnose.collectors.loops.writes import Loop

_ZERO, _ONE = ast.Constant(0), ast.Constant(1)
_MAX_COUNT = 2**53


class Counter(Struct, frozen=True):
    name: str
    start: ast.expr
    stop: ast.expr | None = None
    """The first value that the counter does not take."""
    step: ast.expr = _ONE

    def done(self, numbers: Mapping[str, float]) -> int | None:
        return self._steps_to(numbers.get(self.name), numbers)

    def limit(self, numbers: Mapping[str, float]) -> int | None:
        return self._steps_to(evaluate(self.stop, numbers), numbers) if self.stop else None

    def limit_name(self) -> str:
        parts = [part for part in (self.stop, self.start) if part]
        return next((path for part in parts for path in paths_in(part) if path not in ("int", "min", "max")), "")

    def _steps_to(self, value: float | None, numbers: Mapping[str, float]) -> int | None:
        start, step = evaluate(self.start, numbers), evaluate(self.step, numbers)
        if value is None or start is None or not step or not -1 <= (value - start) / step < _MAX_COUNT:
            return None
        return max(math.ceil((value - start) / step), 0)


def find_counter(
    loop: Loop, flow: Flow, exits: Exits, initial: Mapping[str, ast.expr]
) -> tuple[Counter | None, list[Condition]]:
    """The loop's counter, and the conditions that are not about it. `initial` has the assignments before the loop."""
    candidates = list(_incremented(flow, initial))
    if isinstance(loop, ast.For):
        own = _of_iterator(loop.target, loop.iter, initial)
        # An inner loop that uses the same name (`_`) overwrites it.
        if own and len(flow.writes_to(own.name)) == 1:
            candidates.insert(0, own)
    limited = [counter for counter in candidates if counter.stop]
    others = []
    for condition in exits.conditions:
        found = [bounded for counter in candidates if (bounded := _bounded(counter, condition, flow))]
        if condition not in exits.joined:  # `if k > 5 and change < tol` only puts off the test.
            limited += found
        if not found:
            others.append(condition)
    return next(iter(limited + candidates), None), others


def _of_iterator(target: ast.expr, items: ast.expr, initial: Mapping[str, ast.expr]) -> Counter | None:
    if isinstance(items, ast.Name) and isinstance(initial.get(items.id), ast.Call):
        items = initial[items.id]
    if not isinstance(items, ast.Call):
        return None
    name, arguments = called(items), items.args
    first = path_of(target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target)
    if first is None:
        return None
    if name in ("range", "xrange", "trange", "prange", "arange") and 1 <= len(arguments) <= 3:
        return Counter(first, _ZERO, arguments[0]) if len(arguments) == 1 else Counter(first, *arguments)
    if name == "count":
        return Counter(first, arguments[0] if arguments else _ZERO)
    if name == "enumerate" and arguments and isinstance(target, ast.Tuple):
        start = next(iter([*arguments[1:], *(keyword.value for keyword in items.keywords)]), _ZERO)
        match arguments[0]:
            case ast.Call(args=[_, count]) as inner if called(inner) == "islice":
                return Counter(first, start, ast.BinOp(start, ast.Add(), count))
        return Counter(first, start)
    if name == "zip" and isinstance(target, ast.Tuple):
        found = (_of_iterator(each, part, initial) for each, part in zip(target.elts, arguments, strict=False))
        return next(filter(None, found), None)
    # A progress bar passes on what it is given.
    return _of_iterator(target, arguments[0], {}) if arguments and name not in ("reversed", "sorted") else None


def _incremented(flow: Flow, initial: Mapping[str, ast.expr]) -> Iterable[Counter]:
    for write in flow.writes:
        match write.value:
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=ast.Constant(value=1)):
                # One that is also reset counts a streak, and one under an `if` counts events.
                if path_of(left) == write.target and len(flow.writes_to(write.target)) == 1 and write.always:
                    start = initial.get(write.target)
                    if isinstance(op, ast.Add):
                        yield Counter(write.target, start if isinstance(start, ast.Constant) else _ZERO)
                    elif start is not None and not flow.varies(start):
                        yield Counter(write.target, start, None, ast.Constant(-1))


def _bounded(counter: Counter, condition: Condition, flow: Flow) -> Counter | None:
    """`counter` with the limit that `condition` puts on it."""
    rising = evaluate(counter.step, {}) != -1
    match condition:
        case Below(small=small, large=large, or_equal=reached):
            mine, bound = (large, small) if rising else (small, large)
        case Same(one=one, other=other):
            mine, bound = (one, other) if counter.name in paths_in(one) else (other, one)
            reached = True
        case _:
            return None
    match mine:
        case ast.BinOp(left=left, op=ast.Add(), right=ast.Constant() as offset):
            mine, bound = left, ast.BinOp(bound, ast.Sub(), offset)
    if path_of(mine) != counter.name or flow.varies(bound, surely=True):
        return None
    return Counter(
        counter.name, counter.start, bound if reached else ast.BinOp(bound, ast.Add(), counter.step), counter.step
    )
