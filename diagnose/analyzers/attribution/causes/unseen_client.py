"""What can be concluded of a cluster when the script that feeds it is out of sight."""

import numpy as np

from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.words import counted, percent, seconds, size

# A worker that uses this much of a core outside its tasks is busy with the engine's own messages.
_CHURN_CORES = 0.15
_UNEXPLAINED = 0.35  # Heartbeats are coarse, so a smaller share of the lanes' time may be their error.
_ACTIVE_LANES = 0.2  # Less is the blur of a heartbeat.
_BURST_IDLE_SHARE = 0.25  # One stretch of work idles about this much as it ramps up and down.
_STUCK_SHARE = 0.5  # Tasks that are unrunnable for less may wait for a worker that is starting.
_ENOUGH_SHARE = 0.65  # With less of the watch in one burst, its edges would decide the verdict.


def is_client_unseen(view: Timeline) -> bool:
    return view.run.job.mode in ("attach", "attach-read-only") and not view.submissions


def _is_active(view: Timeline) -> Array:
    finishing = view.sum(group.finished for group in view.run.groups) > 0
    return np.asarray((view.busy_lanes > _ACTIVE_LANES * view.widths) | finishing)


def _is_one_burst(view: Timeline) -> bool:
    """Idleness before or after one unbroken stretch of work may only mean that a job began or ended."""
    active = np.flatnonzero(_is_active(view))
    if not active.size:
        return True
    span = slice(active[0], active[-1] + 1)
    return bool(view.states["queue_wait"][span].sum() < _BURST_IDLE_SHARE * view.lanes[span].sum())


def unfed_share(view: Timeline, idle: Array) -> Array:
    """The share of the lanes' idle time in which no task was ready anywhere."""
    if not is_client_unseen(view) or _is_one_burst(view):
        return np.zeros(view.n)
    ready = view.sum(map(view.run.gauges.get, ("queued", "unrunnable"))) + view.gauge("ready")
    if view.run.job.mode == "attach-read-only":  # The scheduler is unseen too, and may be what is slow.
        if view.cpu.sum() - view.total("compute") > _CHURN_CORES * len(view.run.workers) * view.wall_s:
            return np.zeros(view.n)
    return 1 - ratio(ready, idle)


def _past(view: Timeline) -> str:
    results, spilled = view.remembered("finished-tasks", "count"), view.remembered("spill", "spilled_bytes")
    on_disk = f", and holds {size(spilled)} spilled to disk" if spilled else ""
    return f" From before the watch, it remembers {counted(results, 'finished task')}{on_disk}." if results else ""


def idleness(view: Timeline) -> str | None:
    """Why nothing can be said, if the cluster did little, or heartbeats do not show what."""
    if not is_client_unseen(view):
        return None
    if not view.run.workers:
        return "The cluster is idle: it has no workers. If a batch system starts them, they may still be in its queue."
    active_s = float(view.widths @ _is_active(view))
    if float(view.sum([view.run.gauges.get("unrunnable")]).sum()) > _STUCK_SHARE * view.wall_s > active_s:
        return "The workers are idle, but tasks wait for a worker (`workers=`) or resource that the cluster lacks."
    if not active_s and not view.run.groups:
        return f"The cluster is idle: no task ran while it was watched.{_past(view)} Attach again while the job runs."
    if _is_one_burst(view) and active_s < _ENOUGH_SHARE * view.wall_s:
        return (
            f"The cluster was busy for {seconds(active_s)} and otherwise idle: the job began, ended or paused. "
            "Watch for longer with --duration."
        )
    if view.run.job.mode == "attach-read-only" and view.total("other") > _UNEXPLAINED * view.lanes.sum():
        return (
            f"The workers had work, but their tasks used no core for {percent(view.total('other') / view.lanes.sum())} "
            "of the time. They waited on disk, network, a lock or the GIL, or for a core: attach without --read-only "
            "to see which."
        )
    return None
