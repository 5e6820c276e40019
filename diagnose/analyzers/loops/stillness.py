"""Calls of a loop whose state does not move: from the start, or from some iteration on."""

import math

from msgspec import Struct

from diagnose.analyzers.loops.readings import iteration_at, settling_tests, share_of_loop
from diagnose.recording.loops import Call, Loop, Loss, Variable

_FEWEST_READINGS = 4
_FEWEST_ITERATIONS = 5
_TOO_SOON_TO_CONVERGE = 25
"""Gradient steps need more than these to reach a point that they no longer leave, to the last bit."""
_NEAR_ZERO, _CLEARLY_NOT_ZERO = 1e-6, 1e-3


class Stall(Struct, frozen=True):
    loop: Loop
    calls: list[Call]
    parameters: list[Variable]
    loss: Variable | None
    cause: Loss | None


def stall(loop: Loop, losses: list[Loss]) -> Stall | None:
    moving = parameters(loop)
    if not moving:
        return None
    cause = next((loss for loss in losses if loss.shape and any(each.shape == loss.shape for each in moving)), None)
    stalled = [call for call in loop.calls if _is_stalled(loop, call, moving, cause is not None)]
    if not stalled or (cause is None and sum(len(call.times) for call in stalled) < _FEWEST_READINGS):
        return None
    # The first reading of a call may come too late to tell, but such calls are of a kind with those that did tell.
    alike = [call for call in loop.calls if _is_still(call, moving) and _has_run(call)]
    calls = alike if len(alike) > len(stalled) else stalled
    if share_of_loop(loop, sum(call.seconds for call in calls)) < 0.5:
        return None
    return Stall(loop, calls, moving, next(iter(_still_losses(loop, stalled[0])), None), cause)


def parameters(loop: Loop) -> list[Variable]:
    """What the loop is there to move. A step size that decays, or an optimizer's averages, move regardless."""
    stepped = [each for each in loop.variables if each.role == "stepped" and each.kind != "history"]
    return stepped or [each for each in loop.variables if each.role == "state" and each.kind == "array"]


def settled_at(loop: Loop, call: Call) -> int | None:
    """The iteration from which nothing in the loop changed any more."""
    state = [each for each in loop.variables if each.role != "other" and each.name in call.traces]
    moving = [each for each in parameters(loop) if each.name in call.traces]
    if not moving or not (all(each.whole for each in moving) or len(state) > len(moving)):
        return None
    last = max(call.traces[each.name].last_change for each in state)
    return iteration_at(call, last) if len(call.times) - last >= _FEWEST_READINGS else None


def level(call: Call, variable: Variable) -> float | None:
    trace = call.traces.get(variable.name)
    return next((float(value) for value in reversed(trace.levels) if value is not None), None) if trace else None


def _is_still(call: Call, variables: list[Variable]) -> bool:
    return all(
        each.name in call.traces and not call.traces[each.name].last_change and _is_finite(level(call, each))
        for each in variables
    )


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _has_run(call: Call) -> bool:
    rounds = call.iterations[-1] - call.iterations[0] if call.iterations else call.rounds
    return len(call.times) >= _FEWEST_READINGS and rounds >= _FEWEST_ITERATIONS


def _loss_candidates(loop: Loop, call: Call) -> list[Variable]:
    derived = [each for each in loop.variables if each.role == "derived" and each.name in call.traces]
    return [each for each in derived if each.kind == "history" or (each.kind == "number" and each.dtype == "float")]


def _still_losses(loop: Loop, call: Call) -> list[Variable]:
    still = [each for each in _loss_candidates(loop, call) if _is_still(call, [each])]
    return sorted(still, key=lambda each: (each.kind == "history", each.line))


def _is_stalled(loop: Loop, call: Call, moving: list[Variable], arrived_damaged: bool) -> bool:
    if not _is_still(call, moving):
        return False
    losses = _still_losses(loop, call)
    has_flat_loss = bool(losses) and len(losses) == len(_loss_candidates(loop, call))
    is_seen_whole = all(each.whole for each in moving)
    # The loss of a random batch varies though nothing is learned; but then all of the parameters must be in sight.
    if not (has_flat_loss or is_seen_whole):
        return False
    has_flat_history = any(call.traces[each.name].as_at_start for each in losses if each.kind == "history")
    if _has_run(call) and (arrived_damaged or has_flat_history):
        return True
    # A short loop may leave few readings. With a known cause, they are enough.
    if arrived_damaged and call.iterations:
        if call.iterations[-1] - (0 if has_flat_history else call.iterations[0]) >= _FEWEST_ITERATIONS:
            return True
    # `params, loss = optimizer.step(...)` hides its descent in a library.
    if not all(each.role == "stepped" or any(loss.line == each.line for loss in losses) for each in moving):
        return False
    if all(call.traces[each.name].as_at_start for each in moving):
        return _has_run(call) or (is_seen_whole and max(call.iterations, default=0) >= 2 * _FEWEST_ITERATIONS)
    return _has_run(call) and loop.place.user and _cannot_have_converged(loop, call, moving)


def _cannot_have_converged(loop: Loop, call: Call, moving: list[Variable]) -> bool:
    """For a call that already stood still when it was first read."""
    if _has_converged(loop, call):
        return False
    if not call.iterations:
        return bool(settling_tests(loop))  # It waits for a change that never comes.
    is_early = call.iterations[0] <= (call.limit or 0) / 10
    if is_early and all(_loses_its_step(loop, call, each) for each in moving):
        return True
    return call.iterations[0] <= (1 if settling_tests(loop) else _TOO_SOON_TO_CONVERGE)


def _loses_its_step(loop: Loop, call: Call, parameter: Variable) -> bool:
    """It has few digits, and there is a gradient: an array of its shape that is neither a copy nor near zero."""
    if not parameter.dtype.startswith(("int", "uint", "float16", "float32")) or parameter.kind != "array":
        return False
    alike = [level(call, each) for each in loop.variables if each.role == "derived" and each.shape == parameter.shape]
    others = [value for value in alike if value is not None and value != level(call, parameter)]
    return min(others) > _CLEARLY_NOT_ZERO if others else not parameter.dtype.startswith("float")


def _has_converged(loop: Loop, call: Call) -> bool:
    """At a solution something is all but zero: the gradient, the residual, the loss."""
    levels = (level(call, each) for each in loop.variables if each.role == "derived")
    return any(value is not None and 0 < abs(value) < _NEAR_ZERO for value in levels)
