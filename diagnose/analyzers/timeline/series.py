"""A recording's series as arrays."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from diagnose.recording.model import Series

Array = npt.NDArray[np.float64]


def dense(series: Series | None, n_buckets: int) -> Array:
    return summed([series], n_buckets)


def summed(many: Iterable[Series | None], n_buckets: int) -> Array:
    total = np.zeros(n_buckets)
    for series in many:
        if series is not None and series.data and series.first < n_buckets:
            values = np.frombuffer(series.data, "<f4")[: n_buckets - series.first]
            total[series.first : series.first + len(values)] += values
    return np.clip(np.nan_to_num(total, posinf=0.0), 0.0, None)
