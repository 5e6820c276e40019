"""What it costs that a batch system has not yet started the jobs that bring the workers."""

import numpy as np

from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline


def pending_jobs(view: Timeline) -> Array:
    """Their mean number in each bucket."""
    return view.levels(view.sum([view.run.gauges.get("pending_jobs")]))


def _backlog(view: Timeline) -> Array:
    """The share of each bucket in which tasks wait for a thread."""
    waiting = view.sum(map(view.run.gauges.get, ("queued", "unrunnable"))) + view.gauge("ready")
    return ratio(waiting, view.widths)


def halted_share(view: Timeline) -> Array:
    """The share of each bucket in which nothing runs for want of those workers."""
    if "pending_jobs" not in view.run.gauges:
        return np.zeros(view.n)
    first_task = view.own_tasks[0].start if view.own_tasks else view.wall_s
    is_empty = view.lanes <= 0
    needed = np.maximum(view.within([(0.0, first_task)]), is_empty * _backlog(view))
    # A script that does something else meanwhile loses nothing. With no worker at all, its sleep is a wait for one.
    occupied = view.state_of(view.drivers, "compute", "cpu_wait") + view.state_of(view.drivers, "io") * ~is_empty
    return np.asarray(np.minimum(pending_jobs(view), 1) * needed * (1 - ratio(occupied, view.widths)))


def lost_in_queue(view: Timeline) -> Array:
    """Seconds in each bucket: all while the job is halted, and the missing workers' part while others run."""
    missing = ratio(pending_jobs(view) * view.widths, view.sum([view.run.gauges.get("batch_jobs")]))
    all_busy = ratio(view.busy_lanes.clip(0), view.lanes)
    return np.maximum(halted_share(view), missing * _backlog(view) * all_busy) * view.widths
