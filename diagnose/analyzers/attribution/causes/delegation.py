"""Tasks that hand their reads and writes to a library's own threads, as zarr's do, and wait for those."""

from collections import defaultdict

import numpy as np

from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import READY_STATES, Sample

_HANDED_OVER = "io"  # The purpose that the probe gives such a wait.
_BUSY_SHARE = 0.5  # Threads that work this much of the time set the pace, and the storage does not.


def waits_for_library(view: Timeline) -> Array:
    """The lanes' seconds of `io` in which those threads had work to do, such as unpacking what they have read."""
    waits: defaultdict[int, list[Sample]] = defaultdict(list)
    for owner in view.lane_owners:
        for sample in owner.samples:
            if sample.state == "io" and sample.evidence and sample.evidence[1] == _HANDED_OVER:
                waits[owner.process].append(sample)
    seconds = np.zeros(view.n)
    for process, samples in waits.items():
        helpers = [thread for thread in view.run.threads if thread.process == process and thread.role == "other"]
        busy = ratio(view.state_of(helpers, *READY_STATES), _BUSY_SHARE * view.widths)
        seconds += view.sum(sample.when for sample in samples) * busy
    return np.minimum(seconds, view.states["io"])
