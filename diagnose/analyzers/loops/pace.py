"""How the cost of an iteration changes over a call."""

from itertools import pairwise
from statistics import median

from msgspec import Struct

from diagnose.recording.loops import Call

_FEWEST_STRETCHES = 6


class Stretch(Struct, frozen=True):
    """From one reading to the next that saw a later iteration."""

    first: int
    last: int
    """Indexes of the two readings."""
    iteration: int
    iterations: int
    seconds: float
    cpu_s: float

    @property
    def cost(self) -> float:
        return self.seconds / self.iterations


def stretches(call: Call) -> list[Stretch]:
    count = min(len(call.iterations), len(call.times), len(call.cpu_s))
    turns = [index for index in range(count) if index == 0 or call.iterations[index] > call.iterations[index - 1]]
    if len(turns) < count / 2:
        turns = turns[1:]  # The first reading fell somewhere within a long iteration.
    return [
        Stretch(
            first,
            last,
            call.iterations[first],
            call.iterations[last] - call.iterations[first],
            call.times[last] - call.times[first],
            call.cpu_s[last] - call.cpu_s[first],
        )
        for first, last in pairwise(turns)
        if call.times[last] > call.times[first] and call.iterations[last] > call.iterations[first]
    ]


def mean_cost(some: list[Stretch]) -> float:
    return sum(each.seconds for each in some) / sum(each.iterations for each in some)


def mean_cpu_cost(some: list[Stretch]) -> float:
    return sum(each.cpu_s for each in some) / sum(each.iterations for each in some)


def slowdown_at(all_stretches: list[Stretch], factor: float) -> int | None:
    """Where the cost steps up by `factor` and stays there. Work that grows with the counter makes no such step."""
    costs = [each.cost for each in all_stretches]
    splits = range(_FEWEST_STRETCHES, len(costs) - _FEWEST_STRETCHES + 1)
    if not splits:
        return None
    split = min(splits, key=lambda index: _spread(costs[:index]) + _spread(costs[index:]))
    near = _FEWEST_STRETCHES
    is_step = median(costs[split : split + near]) >= factor * median(costs[split - near : split])
    stays = median(costs[-near:]) >= factor * median(costs[:split])
    return split if is_step and stays and median(costs[split:]) >= factor * median(costs[:split]) else None


def _spread(costs: list[float]) -> float:
    middle = median(costs)
    return sum(abs(cost - middle) / (cost + middle) for cost in costs)
