"""Tasks that computed what an earlier task had computed already."""

from typing import NamedTuple

import numpy as np

from diagnose.analyzers.timeline.timeline import Timeline, is_fair_sample
from diagnose.recording.model import Task, TaskGroup

_FEWEST_DIFFERENT_CALLS = 8  # A pool that is given one input many times over is being benchmarked.


class Repeat(NamedTuple):
    task: Task
    seconds: float
    """The whole task, or some of the steps that were fused into it."""
    tasks: float
    """How many it stands for: more than one where the recording kept only some."""
    total_s: float
    """Of all those."""

    @property
    def is_whole(self) -> bool:
        """Then it need not even be handed out."""
        task = self.task
        return self.seconds >= task.end - task.start or (bool(task.parts) and all(p.is_repeat for p in task.parts))


def find_repeats(view: Timeline) -> list[Repeat]:
    """In order of start."""
    repeated = _repeated_seconds(view)
    found = []
    for index in {task.group for task in view.run.tasks if id(task) in repeated}:
        group = view.run.groups[index]
        kept = sorted((task for task in view.tasks_by_group[index] if task.finished), key=lambda task: task.end)
        if not view.engine.has_graph and _different_calls(kept) < _FEWEST_DIFFERENT_CALLS:
            continue
        is_weighted = is_fair_sample(kept, group.count)
        weights = [task.weight for task in kept] if is_weighted else _stands_for(view, group, kept)
        for task, tasks in zip(kept, weights, strict=True):
            if id(task) not in repeated:
                continue
            seconds = repeated[id(task)]
            total_s = seconds * tasks
            if not is_weighted:
                # The longest tasks are the ones kept, so take the group's mean in place of this one's time.
                total_s = seconds / max(task.end - task.start, 1e-9) * tasks * group.total_s / group.count
            found.append(Repeat(task, seconds, tasks, total_s))
    return sorted(found, key=lambda repeat: repeat.task.start)


def _repeated_seconds(view: Timeline) -> dict[int, float]:
    """By the task's `id`."""
    seen_tasks: set[tuple[int, int]] = set()
    seen_steps: set[int] = set()
    repeated = {}
    for task in view.own_tasks:
        if task.key is None or not task.finished:
            continue
        if (task.group, task.key) in seen_tasks:
            repeated[id(task)] = task.end - task.start
        elif steps_s := _repeated_steps_s(task, seen_steps):
            repeated[id(task)] = min(steps_s, task.end - task.start)
        seen_tasks.add((task.group, task.key))
        seen_steps.update([task.key, *(key for key, _ in task.steps)])
    return repeated


def _repeated_steps_s(task: Task, seen_steps: set[int]) -> float:
    """An optimizer gives the same work new keys, which only the line that built it sees through."""
    by_key = sum(step_s for key, step_s in task.steps if key in seen_steps)
    return max(by_key, sum(part.seconds for part in task.parts if part.is_repeat))


def _different_calls(tasks: list[Task]) -> int:
    in_chunks = {key for task in tasks for key, _ in task.steps}
    return len(in_chunks or {task.key for task in tasks})


def _stands_for(view: Timeline, group: TaskGroup, kept: list[Task]) -> list[float]:
    """A task that was kept stands for those of its group that finished since the one kept before it."""
    edges = np.array([0.0, *(task.end for task in kept[:-1]), view.wall_s])
    return list(view.between(view.sum([group.finished]), edges[:-1], edges[1:]))
