"""Tasks too small, or a graph too large, for what each costs to schedule."""

import math

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds

WORK_PER_OVERHEAD = 100
MIN_TASKS = 50


def _round_down(number: float) -> int:
    scale = 10 ** math.floor(math.log10(max(number, 1)))
    return int(max(number, 1) // scale * scale)


def find(view: View) -> list[Finding]:
    count, lost = view.task_count, view.losses.seconds("dispatch")
    if count < MIN_TASKS or not lost:
        return []
    group = max(view.groups, key=lambda each: each.count)
    overhead_s = lost * view.parallelism / count
    # Large enough to dwarf the overhead, yet a few tasks for each worker.
    factor = min(WORK_PER_OVERHEAD * overhead_s / max(view.mean_task_s, 1e-7), group.count / (4 * view.peak_lanes))
    chunk = _round_down(max(factor, 2) * max(group.items / group.count, 1))
    api = next((entry.api for entry in view.submissions if entry.place == group.place), "")
    advice = {
        "Pool.map": f"pool.map(f, items, chunksize={chunk})",
        "Pool.imap": f"pool.imap(f, items, chunksize={chunk})",
        "Parallel": f"Parallel(n_jobs=-1, batch_size={chunk})",
        "Executor.map": f"executor.map(f, items, chunksize={chunk})" if not view.uses_threads else "",
    }.get(api) or f"batches = [items[i:i + {chunk}] for i in range(0, len(items), {chunk})]"
    if view.engine in ("dask", "distributed") and any(each.depends_on for each in view.groups):
        advice = (
            f"Make chunks or partitions about {chunk:,} times larger (`chunks=`, `repartition`), or batch the calls."
        )
    else:
        advice = f"Give each task about {chunk:,} items to work through.\n{advice}"
    evidence = [
        f"The job ran {counted(count, 'task')} that take {seconds(view.mean_task_s)} each. Handing one out and "
        f"collecting its result costs {seconds(overhead_s)}."
    ]
    return [
        Finding(
            "scheduler-overhead",
            "Tasks are too small",
            evidence,
            advice,
            severity="warning" if overhead_s > 0.25 * view.mean_task_s else "note",
            place=group.place,
            lost_s=lost,
            spans=view.spans(view.losses.series("dispatch")),
            remedy="batch",
        )
    ]
