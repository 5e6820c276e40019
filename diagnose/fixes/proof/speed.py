"""Whether a gain in time is beyond the noise."""

from statistics import median

LEAST_GAIN = 0.1  # Two runs of one job often differ by less, and a smaller gain is not worth a changed source.
_LEAST_GAIN_S = 0.1  # Starting an interpreter varies by about this much.
_CLEAR_MARGIN = 0.05  # A pair of runs that is closer counts against the edit.
_UPSETS_ALLOWED = {3: 0, 5: 2}
"""By runs of each version: the pairs in which the edit may fail to win. Chance does as well in under 5% of cases."""


def gains(before_s: float, after_s: float) -> bool:
    return before_s - after_s >= max(LEAST_GAIN * before_s, _LEAST_GAIN_S)


def is_faster(before: list[float], after: list[float]) -> bool | None:
    """For equally many runs of each version. None asks for one more of each."""
    if not gains(median(before), median(after)):
        return False
    upsets = sum(new > (1 - _CLEAR_MARGIN) * old for old in before for new in after)
    if upsets <= _UPSETS_ALLOWED.get(len(after), -1):
        return True
    return None if upsets <= max(_UPSETS_ALLOWED.values()) and len(after) < max(_UPSETS_ALLOWED) else False
