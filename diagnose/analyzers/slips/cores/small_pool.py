"""Of two pools that work hand in hand, one is always busy, and the other waits for it."""

from typing import NamedTuple

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.timeline.samples import IN_TASK
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.words import counted, percent
from diagnose.recording.model import STATES, TaskGroup, Worker

_ALWAYS = 0.9
_MANY_TASKS = 5  # With fewer, two workers of one pool may run different functions by chance.
_MOSTLY = 0.5


class BusyPool(NamedTuple):
    group: TaskGroup
    workers: list[Worker]
    share: float
    """Of the time in which too few tasks ran."""


def busy_pool(view: View) -> BusyPool | None:
    narrow, workers = view.shape.narrow, view.run.workers
    pools = max(sum(entry.calls for entry in view.pool_starts), len({worker.is_thread for worker in workers}))
    if view.engine.has_graph or pools < 2 or not narrow.any():
        return None
    for index, tasks in view.tasks_by_group.items():
        own = {task.worker for task in tasks}
        members = [workers[each] for each in own]
        in_others = sum(worker.tasks or 0 for worker in workers) - sum(worker.tasks or 0 for worker in members)
        busy = ratio(view.state_of(members, *IN_TASK), view.state_of(members, *STATES))
        share = float(busy @ narrow / narrow.sum())
        if min(len(tasks) / len(own), in_others) >= _MANY_TASKS and share > _ALWAYS:
            return BusyPool(view.run.groups[index], members, share)
    return None


def too_small(view: View, pool: BusyPool, lost: Array) -> Slip | None:
    """Threads, and tasks that wait, have findings of their own."""
    now, wanted = len(pool.workers), int(view.cores)
    computed_s = float(view.state_of(pool.workers, "compute").sum())
    queued_s = float(view.state_of(pool.workers, "cpu_wait").sum())
    if pool.workers[0].is_thread or now >= wanted or computed_s + queued_s < _MOSTLY * pool.group.total_s:
        return None
    evidence = (
        f"The pool that runs `{pool.group.name}` has {counted(now, 'worker')}, busy for {percent(pool.share)} of the "
        f"time. The other workers wait for it, on a machine with {counted(view.cores, 'core')}."
    )
    saves_s = min(computed_s / now - computed_s / wanted, float(lost.sum()))
    remedy = Remedy("widen-pool", "rounds", pool.group.place, wanted, subject=pool.group.name, saves_s=saves_s)
    advice = f"Give that pool {counted(wanted, 'worker')}, if its tasks may run side by side."
    return Slip(lost, remedy, "One pool holds up the other", [evidence], advice)
