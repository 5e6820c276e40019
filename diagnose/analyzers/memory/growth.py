"""Finds memory that rises in step with the work done, as opposed to a warm-up, a plateau or a passing peak."""

from itertools import combinations, pairwise
from statistics import median

import numpy as np
from msgspec import Struct

from diagnose.analyzers.memory.footprint import level, resident
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Process, Task, TaskGroup

LEAST_BYTES = 15e6  # In one process. An allocator's spare room varies by nearly this much.
FEWEST_TASKS = 4  # With fewer there is no trend.
_MOST_PARTS = 12
_GROUPS_TRIED = 3
_RISING_STEPS = 0.7  # Of the steps between parts: one or two jumps are data being loaded.
_STILL_RISING = 0.6  # Of the usual slope, in the last third: a cache that fills up flattens out.
_WHOLE_BUCKET = 0.99  # A bucket in which a process was only partly measured would show a dip.


class Growth(Struct, frozen=True):
    process: Process
    group: TaskGroup
    """The kind of task that took most of the time in which it grew."""
    tasks: list[Task]
    """Those that it grew with, in order of start."""
    start: float
    end: float
    size: float
    levels: Array
    """In each bucket of the run."""

    @property
    def calls(self) -> float:
        """Of the user's function: a pool's task may be a chunk of many."""
        return sum(task.weight for task in self.tasks) * max(self.group.items / max(self.group.count, 1), 1)

    def measured_until(self, view: Timeline, end: float) -> Array:
        """The levels from its start on."""
        levels = self.levels[(view.edges[:-1] >= self.start) & (view.edges[1:] <= end)]
        return np.asarray(levels[levels > 0])


def own_levels(view: Timeline, index: int) -> Array:
    """Without mapped files, which the system can drop, and without the results that an engine holds on purpose."""
    process = view.run.processes[index]
    anonymous = level(view, process, "anonymous")
    levels = anonymous if anonymous.any() else resident(view, process)
    measured = view.alive(process.start, process.end) >= _WHOLE_BUCKET * view.widths
    # The probe's first and last reports begin and end inside a bucket.
    known = np.flatnonzero(levels > 0)
    measured[known[:1]] = measured[known[-1:]] = False
    managed = view.sum(worker.gauges.get("managed_bytes") for worker in view.workers_by_process.get(index, ()))
    return np.where(measured & (levels > 0), np.maximum(levels - view.levels(managed), 1), 0.0)


def steady_growth(view: Timeline, process: Process, levels: Array, tasks: list[Task]) -> Growth | None:
    """The most that `levels` grew with one kind of these tasks, or with all of them."""
    if not (levels > 0).any() or np.ptp(levels[levels > 0]) < LEAST_BYTES:
        return None
    seconds = Totals.of((task.group, (task.end - task.start) * task.weight) for task in tasks)
    kinds = [[task for task in tasks if task.group == group] for group, _ in seconds.most_common(_GROUPS_TRIED)]
    found = [(some, _rise(view, levels, some)) for some in kinds]
    some, size = max(found, key=lambda pair: pair[1], default=([], 0.0))
    if size < LEAST_BYTES and len(seconds) > 1:
        some, size = tasks, _rise(view, levels, tasks)
    if size < LEAST_BYTES:
        return None
    group = view.run.groups[max({task.group for task in some}, key=seconds.__getitem__)]
    return Growth(process, group, some, some[0].start, max(task.end for task in some), size, levels)


def _rise(view: Timeline, levels: Array, tasks: list[Task]) -> float:
    """Over all of `tasks`, if it is steady; else 0.

    The work is cut into equal parts. The lowest level of each is what no task gave back.
    """
    finished = sum(task.finished for task in tasks)
    if finished < FEWEST_TASKS:
        return 0.0
    # Tasks that run side by side end together, and make one step.
    steps = finished // len({(task.worker, task.lane) for task in tasks})
    count = min(max(steps, FEWEST_TASKS), _MOST_PARTS)
    done = _share_done(view, tasks)
    floors = []
    for low, high in list(pairwise(np.linspace(0, 1, count + 1)))[1:]:  # The first part is the warm-up.
        inside = np.flatnonzero((done > low) & (done < high) & (levels > 0))
        if len(inside):
            lowest = inside[levels[inside].argmin()]
            floors.append((float(done[lowest]), float(levels[lowest])))
    if len(floors) < FEWEST_TASKS - 1:
        return 0.0
    slope = _slope(floors)
    rising = [later[1] - earlier[1] > slope / count / 4 for earlier, later in pairwise(floors)]
    late_slope = _slope(floors[-max(len(floors) // 3, 2) :])
    is_steady = sum(rising) >= _RISING_STEPS * len(rising) and late_slope >= _STILL_RISING * slope
    return max(slope, 0.0) if is_steady else 0.0


def _slope(points: list[tuple[float, float]]) -> float:
    """Theil and Sen's: a few odd points do not move it."""
    return median((y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in combinations(points, 2))


def _share_done(view: Timeline, tasks: list[Task]) -> Array:
    """In the middle of each bucket. A task counts bit by bit while it runs."""
    starts, ends, weights = np.array([(task.start, task.end, task.weight) for task in tasks]).T
    ends = np.maximum(ends, starts + 1e-6)
    rates = weights / (ends - starts)
    if any(view.run.groups[group].items > view.run.groups[group].count for group in {task.group for task in tasks}):
        rates = weights  # Chunks may hold more or fewer calls, which only their length shows.
    times = np.concatenate([starts, ends])
    order = np.argsort(times)
    pace = np.cumsum(np.concatenate([rates, -rates])[order])[:-1].clip(0)
    done = np.concatenate([[0.0], np.cumsum(pace * np.diff(times[order]))])
    return np.asarray(np.interp(view.edges[:-1] + view.widths / 2, times[order], done / max(done[-1], 1e-9)))
