"""A task that only listens to a queue, and so keeps one of a pool's workers from the real tasks."""

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import call_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.words import counted, percent

_NEARLY_ALL = 0.8


def listener_in_pool(view: View) -> Slip | None:
    if view.peak_lanes > view.cores or view.engine.has_graph or len(view.groups) < 2:
        return None
    pooled = {name for entry in view.submissions if api_of(entry.api).methods for name in entry.names}
    for index, tasks in view.tasks_by_group.items():
        group, worker = view.run.groups[index], view.run.workers[tasks[0].worker]
        if group.count > 1 or group.name not in pooled or worker.threads > 1:
            continue
        during = view.during(tasks)
        lines = seconds_by_line(view, [worker], "queue_wait").most_common(1)
        taking = call_at(view.run, lines[0][0], "get", "recv") if lines else None
        if not (taking and lines[0][1] > _NEARLY_ALL * during.sum() > 0):
            continue
        share = during / view.widths
        others = view.peak_lanes - 1
        at_work = view.states["compute"] + view.states["cpu_wait"]
        if not others or at_work @ share < _NEARLY_ALL * others * during.sum():
            continue
        evidence = (
            f"`{group.name}` holds one of the pool's {view.peak_lanes} workers, and only waits for `{taking.receiver}` "
            f"for {percent(min(lines[0][1] / during.sum(), 1))} of that time. That leaves {counted(others, 'worker')} "
            "for all the other tasks."
        )
        advice = f"Give the pool {view.peak_lanes + 1} workers: the one that listens needs no core."
        lost = np.minimum(view.state_of([worker], "queue_wait"), during) / view.peak_lanes
        remedy = Remedy("make-room", "rounds", group.place, view.peak_lanes + 1, saves_s=float(lost.sum()))
        return Slip(lost, remedy, "A listener takes up one of the workers", [evidence], advice)
    return None
