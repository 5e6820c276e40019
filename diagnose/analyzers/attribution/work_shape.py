"""Why too few tasks were ready: one task far longer than its peers, work tied to one worker, or a narrow graph."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.attribution.view import View
from diagnose.recording.model import Task

STRAGGLER_FACTOR = 3.0


@dataclass(frozen=True)
class Shape:
    """The wall time lost to the shape of the work, in three parts."""

    stragglers: list[Task]
    peer_s: float
    straggling: Array
    hoarder: int | None
    """The one worker of a pool that was given nearly all the work."""
    hoarded: Array
    """By that worker, or by a Dask worker at which tasks piled up."""
    narrow: Array


def _stragglers(view: View) -> tuple[list[Task], float]:
    by_group: dict[int, list[Task]] = {}
    for task in view.run.tasks:
        by_group.setdefault(task.group, []).append(task)
    found: list[tuple[Task, float]] = []
    for index, tasks in by_group.items():
        group, durations = view.run.groups[index], sorted(task.end - task.start for task in tasks)
        if len(tasks) > 1 and not group.foreign:
            peers = median(durations[:-1]) if len(tasks) >= group.count else group.total_s / max(group.count, 1)
            long = [task for task in tasks if task.end - task.start > max(STRAGGLER_FACTOR * peers, 0.02)]
            found += [(task, peers) for task in long]
    found.sort(key=lambda pair: pair[0].start - pair[0].end)
    return [task for task, _ in found[:500]], found[0][1] if found else 0.0


def _hoarder(view: View) -> int | None:
    """In a pool with one queue nobody can hoard, except by a chunk; with a queue for each worker, one can."""
    workers = view.run.workers
    if len(workers) < 2 or view.engine in ("distributed", "dask"):
        return None
    index = max(range(len(workers)), key=lambda i: workers[i].ledger.totals.get("compute", 0.0))
    if view.groups and view.groups[0].count < view.peak_lanes <= view.groups[0].items / 2:
        return index
    # A worker that runs task after task, with no pause, had them waiting.
    own = [task for task in view.run.tasks if task.worker == index]
    peers = [worker.tasks or 0 for i, worker in enumerate(workers) if i != index]
    fed_by_queue = any(entry.api in ("Queue.put", "send") for entry in view.submissions) or not view.submissions
    if not fed_by_queue or len(own) < 8 or (workers[index].tasks or 0) < 2.5 * median(peers):
        return None
    return index if sum(task.end - task.start for task in own) > 0.85 * (own[-1].end - own[0].start) else None


def _dwarfs_those_behind(view: View, long: Task) -> bool:
    later = [task for task in view.run.tasks if task.worker == long.worker and task.start > long.start]
    waiting = float(view.between(view.sum([view.run.workers[long.worker].gauges.get("ready")]), long.start, long.end))
    took = long.end - long.start
    return sum(task.end - task.start for task in later[: int(waiting / took) + 1]) < 0.5 * took


def shape_of_work(view: View) -> Shape:
    lost = view.losses.series("shape")
    stragglers, peer_s = _stragglers(view)
    running = sum((view.alive(task.start, task.end) for task in stragglers), np.zeros(view.n))
    busy = np.clip(view.lanes - view.states["queue_wait"] - view.states["startup"], 1e-9, view.widths)
    straggling = lost * np.minimum(running / busy, 1)
    hoarder = _hoarder(view)
    hoarded = (lost - straggling) * (hoarder is not None)
    # A few short tasks that wait behind a long one are no pile.
    piled = view.losses.series("piled")
    blocking = [view.alive(task.start, task.end) for task in stragglers[:20] if _dwarfs_those_behind(view, task)]
    behind = piled * np.minimum(sum(blocking, np.zeros(view.n)) / busy, 1)
    return Shape(
        stragglers, peer_s, straggling + behind, hoarder, hoarded + piled - behind, lost - straggling - hoarded
    )
