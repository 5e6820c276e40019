"""What the garbage collector cost each process, and what that cost the job."""

import numpy as np
from msgspec import Struct

from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.memory import Gc
from diagnose.recording.model import Process

FREEING_S = 1e-7  # For each object in a cycle. No setting spares this work.
# With a higher threshold, each object that lives on is still examined once or twice.
_AVOIDABLE_IF_AUTOMATIC = 0.8


class Burden(Struct, frozen=True):
    process: Process
    gc: Gc
    has_lanes: bool
    lost: Array
    """The job's wall time in each bucket that a fix would save."""


def burdens(view: Timeline) -> list[Burden]:
    """Of the processes that run tasks or hand them out, the costliest first."""
    lanes: dict[int, Array] = {}
    for worker in view.run.workers:
        lanes[worker.process] = lanes.get(worker.process, 0.0) + view.alive(worker.start, worker.end) * worker.threads
    idle = ratio(view.states["queue_wait"], view.lanes) if view.run.workers else np.ones(view.n)
    idle = np.where(view.lanes > 0, idle, 1.0)
    # In each bucket, by how much the job gets on for each second of a lane.
    pace = view.widths / np.clip(view.lanes * (1 - idle), view.widths, view.cores * view.widths + 1e-9)
    found = []
    for index, process in enumerate(view.run.processes):
        if process.gc is None or not process.gc.cpu_s:
            continue
        # The collector holds the GIL, so it stops every lane of its process.
        own_lanes = lanes.get(index, np.zeros(view.n)) / view.widths
        stopped = np.minimum(own_lanes * pace, 1.0)
        if process.role in ("driver", "scheduler"):
            stopped = np.where(own_lanes > 0, stopped, idle)
        lost = view.sum([process.gc.over_time.get("cpu_s")]) * _avoidable_share(process.gc) * stopped
        found.append(Burden(process, process.gc, process.role != "driver" and index in lanes, lost))
    return sorted(found, key=lambda burden: -burden.lost.sum())


def _avoidable_share(gc: Gc) -> float:
    searching = max(1 - gc.freed * FREEING_S / gc.cpu_s, 0.0)
    explicit = min(gc.explicit_cpu_s / gc.cpu_s, 1.0)
    return searching * (explicit + (1 - explicit) * _AVOIDABLE_IF_AUTOMATIC)
