"""The same results computed again."""

import numpy as np

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import Task


def repeats(view: View) -> list[tuple[Task, float]]:
    """Tasks with the seconds that they spent on results computed before: all of them, or some fused steps."""
    seen_tasks: set[tuple[int, int]] = set()
    seen_steps: set[int] = set()
    again = []
    for task in view.run.tasks:
        if task.key is not None and task.finished and not view.run.groups[task.group].foreign:
            repeated = sum(step_s for key, step_s in task.steps if key in seen_steps)
            if (task.group, task.key) in seen_tasks or repeated:
                whole = (task.group, task.key) in seen_tasks
                again.append((task, task.end - task.start if whole else min(repeated, task.end - task.start)))
            seen_tasks.add((task.group, task.key))
            seen_steps.update([task.key, *(key for key, _ in task.steps)])
    return again


def find(view: View) -> list[Finding]:
    again = repeats(view)
    if not again:
        return []
    by_group: Totals[int] = Totals()
    for task, repeated_s in again:
        by_group[task.group] += repeated_s
    index, wasted = by_group.most_common(1)[0][0], sum(by_group.values())
    group, own = view.run.groups[index], [task for task, _ in again if task.group == index]
    entry = view.submitted_before(own[len(own) // 2].start)
    busy = sum(each.total_s for each in view.groups)
    evidence = [
        f"{len(own):,} of {counted(group.count, f'`{group.name}` task')} computed what an earlier task had computed "
        f"already. The repeats took {seconds(wasted)}, {percent(min(wasted / max(busy, 1e-9), 1))} of all task time.",
        "Dask forgets results after each `compute()` (or conversion to NumPy) and starts from the beginning.",
    ]
    advice = (
        "Keep the shared part in memory, or compute everything in one call.\n"
        "data = data.persist()   # or: a, b = dask.compute(a, b)"
    )
    # Each lane that ran a repeat was held for that long, however many ran beside it.
    active_s = float((view.lanes - view.states["queue_wait"] - view.states["startup"]).clip(0, view.widths).sum())
    return [
        Finding(
            "repeated-work",
            "The same results are computed again",
            evidence,
            advice,
            place=entry.place if entry else group.place,
            lost_s=active_s * min(wasted / max(busy, 1e-9), 1),
            spans=view.spans(sum((view.alive(task.start, task.end) for task in own[:2000]), np.zeros(view.n))),
            remedy="keep-results",
        )
    ]
