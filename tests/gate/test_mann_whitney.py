import random

import pytest
from scipy.stats import mannwhitneyu

from diagnose.gate.checks.mann_whitney import p_value


@pytest.mark.parametrize("digits", [9, 1], ids=["distinct", "tied"])
@pytest.mark.parametrize(("m", "n"), [(3, 3), (3, 7), (5, 5), (8, 30), (9, 9), (40, 4), (25, 25)])
def test_it_agrees_with_scipy(m, n, digits):
    draw = random.Random(m * n).gauss
    for shift in (-1, 0, 0.5, 5):
        before = [round(draw(0, 0.5), digits) for _ in range(m)]
        after = [round(draw(shift, 0.5), digits) for _ in range(n)]

        assert p_value(before, after) == pytest.approx(mannwhitneyu(after, before, alternative="greater").pvalue)


def test_equal_times_are_no_evidence():
    assert p_value([2.0] * 5, [2.0] * 5) == 1
