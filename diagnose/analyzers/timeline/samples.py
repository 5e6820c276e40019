"""When a sample's time was spent, and how it was seen."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import STATES, Sample, Thread, Worker
from diagnose.recording.place import Place

IN_TASK = [state for state in STATES if state not in ("queue_wait", "startup")]
_EXACT_SHARE = 0.5  # The probe's own samples fill a few gaps even where the outside look is allowed.


def is_from_outside(sample: Sample) -> bool:
    return sample.outside_share >= _EXACT_SHARE


def over_time(view: Timeline, sample: Sample) -> Array:
    """Evenly, where only its total was kept."""
    if sample.when is None:
        return view.widths * (sample.seconds / max(view.wall_s, 1e-9))
    return view.sum([sample.when])


def time_by_line(
    view: Timeline, samples: Iterable[Sample], line_of: Callable[[list[Place]], Place | None]
) -> dict[Place, Array]:
    """Seconds in each bucket. `line_of` gives None for a stack that does not count."""
    found: dict[Place, Array] = {}
    for sample in samples:
        if line := line_of(view.stack(sample.stack)):
            found[line] = found.get(line, 0.0) + over_time(view, sample)
    return found


def saved_seconds(view: Timeline, owners: Sequence[Worker | Thread], shares: Mapping[int, float]) -> Array:
    """`shares`: by stack, how much of its time a change would save."""
    samples = (each for owner in owners for each in owner.samples if each.stack in shares and each.state in IN_TASK)
    return sum((over_time(view, sample) * shares[sample.stack] for sample in samples), np.zeros(view.n))
