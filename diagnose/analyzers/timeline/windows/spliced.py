"""Stretches of a run laid end to end, with a clock of their own."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from diagnose.analyzers.timeline.series import Array, Span, merged

_TOUCHING_S = 1e-9


class Spliced:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = merged(spans, _TOUCHING_S)
        self.starts, self.ends = [start for start, _ in self.spans], [end for _, end in self.spans]
        *self._offsets, self.length = accumulate((end - start for start, end in self.spans), initial=0.0)

    def clock(self, time: float) -> float:
        """How much of the stretches lies before a time of the run. The clock stands still between them."""
        at = max(bisect_right(self.starts, time) - 1, 0)
        return self._offsets[at] + min(max(time, self.starts[at]), self.ends[at]) - self.starts[at]

    def overlap(self, start: float, end: float) -> float:
        return max(self.clock(end) - self.clock(start), 0.0)  # Rounding can take it below 0.

    def holds(self, time: float) -> bool:
        """With each stretch's start, and without its end."""
        return bisect_right(self.starts, time) > bisect_right(self.ends, time)

    def holds_end(self, time: float) -> bool:
        """With each stretch's end, and without its start."""
        return bisect_left(self.starts, time) > bisect_left(self.ends, time)

    def in_run(self, start: float, end: float) -> list[Span]:
        """The stretches of the run that lie between two times of this clock."""
        found = []
        for at in range(max(bisect_right(self._offsets, start) - 1, 0), bisect_left(self._offsets, end)):
            shift = self.starts[at] - self._offsets[at]
            found.append((max(start + shift, self.starts[at]), min(end + shift, self.ends[at])))
        return found


class Rebucketing:
    """Moves amounts from the buckets of a run to those of some of its stretches."""

    def __init__(self, spliced: Spliced, run_edges: Array, bucket_s: float) -> None:
        self._count = math.ceil(spliced.length / bucket_s)
        old_edges = np.array([spliced.clock(edge) for edge in run_edges.tolist()])
        new_edges = np.arange(self._count) * bucket_s
        # Each piece lies in one bucket of either kind. `np.union1d` would take 20 ms to import `numpy.ma`.
        cuts = np.array(sorted({*old_edges.tolist(), *new_edges.tolist()}))
        self._sources = np.minimum(np.searchsorted(old_edges, cuts[:-1], "right"), len(run_edges) - 1) - 1
        self._targets = np.searchsorted(new_edges, cuts[:-1], "right") - 1
        widths = np.maximum(np.diff(run_edges), 1e-9)
        self._shares = np.diff(cuts) / widths[self._sources]
        self.inside: Array = np.diff(old_edges) / widths
        """The share of each of the run's buckets that is kept."""

    def __call__(self, values: Array) -> Array:
        return np.bincount(self._targets, values[self._sources] * self._shares, self._count).astype(float)
