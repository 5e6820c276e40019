"""The one-sided Mann-Whitney U test, which assumes nothing about how timings are distributed."""

from collections import Counter
from math import comb, sqrt
from statistics import NormalDist

_MOST_FOR_EXACT = 8
"""With more runs on both sides the normal approximation is close. SciPy draws the same line."""


def p_value(before: list[float], after: list[float]) -> float:
    """The chance that `after` would rank this high, if both came from one distribution."""
    m, n = len(before), len(after)
    wins = sum((new > old) + (new == old) / 2 for new in after for old in before)
    ties = sum(count**3 - count for count in Counter([*before, *after]).values())
    if not ties and min(m, n) <= _MOST_FOR_EXACT:
        return sum(_orderings(m, n)[int(wins) :]) / comb(m + n, m)
    variance = m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1)))
    if variance <= 0:
        return 1.0
    return 1 - NormalDist(m * n / 2, sqrt(variance)).cdf(wins - 0.5)


def _orderings(m: int, n: int) -> list[int]:
    """How many orderings give 0, 1, ... wins: the coefficients of the product of (1 - q^(n+i)) / (1 - q^i)."""
    counts = [1] + [0] * (m * n)
    for i in range(1, m + 1):
        for wins in range(m * n, n + i - 1, -1):
            counts[wins] -= counts[wins - n - i]
        for wins in range(i, m * n + 1):
            counts[wins] += counts[wins - i]
    return counts
