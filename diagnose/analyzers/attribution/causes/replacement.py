"""Lanes that have no worker, because one has ended and the one that replaces it has not begun."""

from collections import deque

import numpy as np

from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline

REPLACING_S = 0.02  # To end a process and start the next. After a longer pause, that one had to wait for something.


def vacant_lanes(view: Timeline) -> Array:
    """Lane-seconds in each bucket."""
    ends = deque(sorted(worker.end for worker in view.run.workers))
    vacant = np.zeros(view.n)
    for worker in sorted(view.run.workers, key=lambda worker: worker.start):
        while ends and ends[0] < worker.start - REPLACING_S:
            ends.popleft()
        if ends and ends[0] < worker.start:
            vacant += view.alive(ends.popleft(), worker.start) * worker.threads
    return vacant
