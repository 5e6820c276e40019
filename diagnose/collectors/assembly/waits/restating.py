"""Moves a thread's time from one state to another, in its ledger and in its samples."""

import numpy as np
import numpy.typing as npt

from diagnose.recording.model import MAX_BUCKETS, Sample, Series, State, Thread, Worker

Array = npt.NDArray[np.float64]


def as_array(*many: Series | None) -> Array:
    """Their sum."""
    total = np.zeros(MAX_BUCKETS)
    for series in filter(None, many):
        values = np.frombuffer(series.data, "<f4")
        total[series.first : series.first + len(values)] += values
    return total


def as_series(values: Array) -> Series:
    used = np.flatnonzero(values > 0)
    if not used.size:
        return Series()
    return Series(int(used[0]), values[used[0] : used[-1] + 1].clip(0).astype("<f4").tobytes())


def restate(owner: Worker | Thread, wanted: Array, before: State, state: State) -> None:
    """At most `wanted` seconds in each bucket."""
    ledger = owner.ledger
    waited = as_array(ledger.buckets.get(before))
    moved = np.minimum(wanted.clip(0), waited)
    moved_s = min(float(moved.sum()), ledger.totals.get(before, 0.0))
    if not moved_s or state not in ledger.totals:
        return
    ledger.totals[before] -= moved_s
    ledger.totals[state] += moved_s
    ledger.buckets[before] = as_series(waited - moved)
    ledger.buckets[state] = as_series(as_array(ledger.buckets.get(state)) + moved)
    for sample in [sample for sample in owner.samples if sample.state == before]:
        when = as_array(sample.when) if sample.when else waited
        part = when * moved / np.maximum(waited, 1e-9)
        seconds = sample.seconds * min(float(part.sum()) / max(float(when.sum()), 1e-9), 1.0)
        if seconds:
            owner.samples.append(Sample(sample.stack, state, seconds, sample.when and as_series(part), sample.evidence))
            sample.seconds -= seconds
            sample.when = sample.when and as_series(when - part)
    owner.samples.sort(key=lambda sample: -sample.seconds)
