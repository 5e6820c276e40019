"""Curves of the loops that were watched, whether or not a finding came of them."""

import math
from itertools import pairwise

from diagnose.analyzers.diagnosis import FEWEST_POINTS, Curve
from diagnose.analyzers.loops.readings import settling_tests
from diagnose.recording.loops import Call, Loop, Number
from diagnose.recording.model import Run

_MOST_LOOPS = 4  # More would bury the findings.


def loop_plots(run: Run) -> list[tuple[Loop, list[Curve]]]:
    """The longest call of each of the longest loops that test for convergence or carry state."""
    loops = [loop for loop in run.loops.loops if loop.calls and _iterates(loop)]
    loops.sort(key=lambda loop: -loop.seconds)
    plots = [(loop, _curves(loop, max(loop.calls, key=lambda call: len(call.times)))) for loop in loops]
    return [(loop, curves) for loop, curves in plots if curves][:_MOST_LOOPS]


def _iterates(loop: Loop) -> bool:
    return bool(settling_tests(loop)) or any(variable.role == "stepped" for variable in loop.variables)


def _curves(loop: Loop, call: Call) -> list[Curve]:
    curves = []
    for index, (test, residuals) in enumerate(zip(loop.tests, call.residuals, strict=False)):
        values = [_float(residual) for residual in residuals]
        tolerance = _float(call.tolerances[index]) if index < len(call.tolerances) else math.nan
        log_scale = any(value > 0 for value in values) and not any(value < 0 for value in values)
        counted = call.iterations if len(call.iterations) == len(values) else None
        curves.append(Curve(test.residual, values, tolerance, log_scale, counted))
    readings = pairwise(zip(call.iterations, call.times, strict=False))
    steps = [(count, (now - then) / (count - before)) for (before, then), (count, now) in readings if count > before]
    curves.append(Curve("seconds per iteration", [cost for _, cost in steps], iterations=[count for count, _ in steps]))
    return [each for each in curves if sum(map(math.isfinite, each.values)) >= FEWEST_POINTS]


def _float(number: Number) -> float:
    return math.nan if number is None else float(number)
