"""A recording's series as arrays."""

import math
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from diagnose.recording.model import MAX_BUCKETS, Run, Series

Array = npt.NDArray[np.float64]
Span = tuple[float, float]


def ratio(part: Array, whole: Array) -> Array:
    return np.clip(part / np.maximum(whole, 1e-9), 0.0, 1.0)


def bucket_count(run: Run) -> int:
    return min(max(math.ceil(run.job.wall_s / run.bucket_s), 1), MAX_BUCKETS)


def dense(series: Series | None, n_buckets: int) -> Array:
    return summed([series], n_buckets)


def summed(many: Iterable[Series | None], n_buckets: int) -> Array:
    total = np.zeros(n_buckets)
    for series in many:
        if series is not None and series.data and series.first < n_buckets:
            values = np.frombuffer(series.data, "<f4")[: n_buckets - series.first]
            total[series.first : series.first + len(values)] += values
    total[~((total > 0) & (total < np.inf))] = 0.0  # Also NaN. `nan_to_num` takes ten times as long.
    return total


def merged(spans: Iterable[Span], margin: float) -> list[Span]:
    """Spans that are less than `margin` apart become one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] < margin:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined
