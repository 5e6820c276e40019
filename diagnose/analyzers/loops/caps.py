"""Which calls of a sampled loop ran to its limit."""

import math
from itertools import pairwise

from msgspec import Struct

from diagnose.analyzers.loops.readings import Point, iteration_cost, points, share_of_loop
from diagnose.analyzers.loops.trend import Trend, is_smooth, trend, value_at
from diagnose.recording.loops import Call, ExitTest, Loop

_FOLLOWED_READINGS = 6
_SMALLEST_LIMIT = 3
_LAST_GAPS = 4  # Mean gaps between readings. By chance, 2% of capped loops have none that near the limit.
_PLAINLY_A_TOLERANCE = 1e-3
_SPREADS = ("std", "var", "ptp")
_ROUNDING = 1e-9  # A gap that stays this small, yet above zero, is that of floats.


class Residual(Struct, frozen=True):
    test: ExitTest
    series: list[Point]
    tolerance: float | None
    is_stand_in: bool = False
    """The residual itself could not be read: this is the size, or the change, of the test's subject."""
    is_pooled: bool = False
    """Its points come from many calls, so their scatter says nothing about any one call."""

    @property
    def trend(self) -> Trend:
        found = trend(self.series)
        return Trend("unknown") if (self.is_pooled or self.is_stand_in) and found.kind == "oscillating" else found

    @property
    def excess(self) -> float:
        """How many times its tolerance it was at last."""
        if self.is_stand_in or not self.series or not self.tolerance:
            return 0.0
        ratio = self.series[-1][1] / self.tolerance
        return math.inf if math.isnan(ratio) else ratio


class CapHits(Struct, frozen=True):
    loop: Loop
    limit: int
    share: float
    """Of the loop's time, in calls that ran to the limit."""
    calls: list[Call]
    """Those that did; empty where calls were too short to follow one by one."""
    residual: Residual


def cap_hits(loop: Loop) -> CapHits | None:
    calls = [call for call in loop.calls if call.iterations and (call.limit or 0) >= _SMALLEST_LIMIT]
    if not loop.tests or not calls:
        return None
    followed_s = sum(call.seconds for call in calls if _is_followed(call))
    if followed_s >= 0.6 * sum(call.seconds for call in calls):
        return _followed_hits(loop, calls)
    return _pooled_hits(loop, calls)


def _is_followed(call: Call) -> bool:
    """Readings of short calls in a row can rise by chance, but not for long, nor at a steady pace."""
    steps = [after - before for before, after in pairwise(call.iterations)]
    return len(call.iterations) >= _FOLLOWED_READINGS or (
        len(steps) >= 3 and 0 < max(steps) <= 2 * min(steps) and call.iterations[0] <= 2 * max(steps)
    )


def _followed_hits(loop: Loop, calls: list[Call]) -> CapHits | None:
    hits = []
    for call in calls:
        if _ends_near_limit(call):
            residuals = _solver_residuals(loop, [call])
            if residuals and not _would_stop(residuals, call.limit or 0):
                hits.append((call, residuals))
    if not hits:
        return None
    typical, residuals = sorted(hits, key=lambda hit: len(hit[0].times))[len(hits) // 2]
    share = share_of_loop(loop, sum(call.seconds for call, _ in hits))
    return CapHits(loop, typical.limit or 0, share, [call for call, _ in hits], _most_telling(residuals))


def _ends_near_limit(call: Call) -> bool:
    """Whether it would have reached the limit by the time that it was seen to be over."""
    left = (call.limit or 0) - 1 - call.iterations[-1]
    return len(call.iterations) >= 3 and left <= min(1.5 * _unread_iterations(call), 0.3 * (call.limit or 0))


def _unread_iterations(call: Call) -> float:
    """How many can have followed its last reading. A busy machine can hold the sampler up just then."""
    cost = iteration_cost([call])
    if call.ended_by is None or not cost:
        return call.stride
    return max(call.stride, (call.ended_by - call.times[-1]) / cost)


def _pooled_hits(loop: Loop, calls: list[Call]) -> CapHits | None:
    """Only a call that runs to the limit is ever caught in its last tenth, where it spends a tenth of its time."""
    limit = max(calls, key=lambda call: call.seconds).limit or 0
    calls = [call for call in calls if call.limit == limit]
    window = max(limit // 10, 1)
    weights = [(k, call.seconds / len(call.iterations)) for call in calls for k in call.iterations]
    late = [(k, seconds) for k, seconds in weights if k >= limit - window]
    if len(late) < 3 or limit - 1 - max(k for k, _ in late) > _LAST_GAPS * window / len(late):
        return None
    residuals = _solver_residuals(loop, calls)
    if not residuals or _would_stop(residuals, limit):
        return None
    share = share_of_loop(loop, sum(seconds for _, seconds in late) * limit / window)
    return CapHits(loop, limit, share, [], _most_telling(residuals))


def _solver_residuals(loop: Loop, calls: list[Call]) -> list[Residual]:
    found = (_residual(test, index, calls) for index, test in enumerate(loop.tests))
    return [residual for residual in found if _measures_convergence(residual, loop)]


def _residual(test: ExitTest, index: int, calls: list[Call]) -> Residual:
    known = [call for call in calls if index < min(len(call.residuals), len(call.tolerances))]
    tolerance = next((float(found) for call in known if (found := call.tolerances[index]) is not None), None)
    series = sorted((point for call in known for point in points(call, call.residuals[index])), key=lambda p: p[0])
    if tolerance is not None and not test.joined and any(value <= tolerance for _, value in series[:-2]):
        # The loop went on, so those were caught half computed, as a running maximum is.
        series = [(iteration, value) for iteration, value in series if not value <= tolerance]
    is_spread = any(f"{name}(" in test.residual for name in _SPREADS)  # The values' size says nothing of it.
    if series or len(calls) > 1 or test.subject not in calls[0].traces or is_spread:
        return Residual(test, series, tolerance, is_pooled=len(calls) > 1)
    levels = points(calls[0], calls[0].traces[test.subject].levels)
    if test.compares_steps:
        levels = [(k, abs(now - before) / (k - j)) for (j, before), (k, now) in pairwise(levels)]
    return Residual(test, levels, tolerance, is_stand_in=True)


def _measures_convergence(residual: Residual, loop: Loop) -> bool:
    """Unlike the test of a search, or of an event in a simulation (a collision, an empty account)."""
    test, tolerance = residual.test, residual.tolerance
    if test.exact:
        return sum(0 < gap < _ROUNDING for _, gap in residual.series) > len(residual.series) / 2
    if not (test.fed_back or test.compares_steps or (is_smooth(residual.series) and not test.indexed)):
        return False
    if tolerance is None and test.joined and not test.relative and residual.series and not residual.is_stand_in:
        return False  # `if tol is not None and gain < tol`: the test is turned off.
    if tolerance is None or test.relative:
        return True
    if test.compares_steps and (test.fed_back or not test.indexed):
        return tolerance > 0 or (tolerance == 0 and loop.place.user)  # In a library, 0 asks for a fixed count.
    if not test.fed_back and test.indexed:
        return False
    settles = residual.trend.kind not in ("oscillating", "unknown")
    return 0 < tolerance <= _PLAINLY_A_TOLERANCE or (0 < tolerance < 1 and settles)


def _would_stop(residuals: list[Residual], limit: int) -> bool:
    def is_met(residual: Residual) -> bool:
        value = None if residual.is_stand_in else value_at(residual.series, limit - 1)
        return value is not None and residual.tolerance is not None and value <= residual.tolerance

    joined = [residual for residual in residuals if residual.test.joined]
    alone = [residual for residual in residuals if not residual.test.joined]
    return any(map(is_met, alone)) or (bool(joined) and all(map(is_met, joined)))


def _most_telling(residuals: list[Residual]) -> Residual:
    return max(residuals, key=lambda each: (bool(each.series), each.excess, len(each.series)))
