"""Where a residual is heading."""

import math
from itertools import pairwise
from statistics import linear_regression, median, pstdev
from typing import Literal

from msgspec import Struct

from diagnose.analyzers.loops.readings import Point

Kind = Literal["converging", "plateau", "oscillating", "diverging", "nan", "unknown"]

_FEWEST_POINTS = 4
_FLAT = 0.05
"""A plateau stays within this share of its level."""


class Trend(Struct, frozen=True):
    kind: Kind
    since: int = 0
    """The iteration at which a plateau, or NaN, began."""
    rate: float = 0.0
    """The change of the residual's logarithm in one iteration."""

    def iterations_to(self, residual: float, tolerance: float) -> float | None:
        if self.rate >= 0 or not 0 < tolerance < residual < math.inf:
            return None
        return (math.log(tolerance) - math.log(residual)) / self.rate


def trend(series: list[Point]) -> Trend:
    if series and not math.isfinite(series[-1][1]):
        return Trend("nan", next(iteration for iteration, value in series if not math.isfinite(value)))
    logs = _logarithms(series)
    if len(logs) < _FEWEST_POINTS:
        return Trend("unknown")
    since = _flat_since(logs)
    if logs[-1][0] - since >= 0.3 * logs[-1][0] and sum(iteration >= since for iteration, _ in logs) >= 3:
        return Trend("plateau", since)
    tail = logs[-max(len(logs) // 2, _FEWEST_POINTS) :]
    rate, scatter = _line(tail)
    change = rate * (tail[-1][0] - tail[0][0])
    if abs(change) <= 3 * scatter:
        return Trend("oscillating")
    if change < 0:
        return Trend("converging", rate=rate)
    has_grown = median(value for _, value in logs[-3:]) > median(value for _, value in logs[:3]) + math.log(2)
    return Trend("diverging" if has_grown else "oscillating")


def is_smooth(series: list[Point]) -> bool:
    """Whether each value follows from the one before, as in a solver, and unlike the draws of a search."""
    values = [value for _, value in _logarithms(series)]
    if len(values) < 8 or max(values) == min(values):
        return False
    steps = [after - before for before, after in pairwise(values)]
    return 0 not in steps[: len(steps) // 4] and median(map(abs, steps)) < 0.3 * pstdev(values)


def value_at(series: list[Point], iteration: int) -> float | None:
    """Where the last few readings, carried on, would be."""
    logs = _logarithms(series)[-_FEWEST_POINTS:]
    if len(logs) < 2 or logs[-1][0] != series[-1][0]:
        return series[-1][1] if series else None
    return series[-1][1] * math.exp(min(_line(logs)[0] * max(iteration - logs[-1][0], 0), 0.0))


def _logarithms(series: list[Point]) -> list[Point]:
    by_iteration = {iteration: math.log(abs(value)) for iteration, value in series if 0 < abs(value) < math.inf}
    return sorted(by_iteration.items())


def _flat_since(logs: list[Point]) -> int:
    level, since = median(value for _, value in logs[-3:]), logs[-1][0]
    for iteration, value in reversed(logs):
        if abs(value - level) > _FLAT:
            break
        since = iteration
    return since


def _line(logs: list[Point]) -> tuple[float, float]:
    """The slope of the best line, and the scatter around it."""
    first = logs[0][0]
    slope, intercept = linear_regression([k - first for k, _ in logs], [value for _, value in logs])
    return slope, pstdev([value - intercept - slope * (k - first) for k, value in logs])
