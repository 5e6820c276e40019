"""Tasks that hand their work to a pool of their own, and wait for it."""

from typing import NamedTuple

from diagnose.analyzers.engines import api_of
from diagnose.analyzers.source import statement_at
from diagnose.recording.model import Run, Task
from diagnose.recording.place import Place


class Nesting(NamedTuple):
    inner_groups: set[int]
    outer_tasks: list[Task]
    outer_workers: set[int]


def nesting_of(run: Run) -> Nesting | None:
    if len(run.groups) < 2:
        return None
    lines = _handouts_in_tasks(run)
    inner = {index for index, group in enumerate(run.groups) if group.place in lines}
    if not inner:
        return None
    outer_tasks = [task for task in run.tasks if task.group not in inner and not run.groups[task.group].foreign]
    outer_workers = {task.worker for task in outer_tasks}
    inner_workers = {task.worker for task in run.tasks if task.group in inner}
    # A task may also give work to the very pool or cluster that runs it.
    are_apart = outer_workers and inner_workers and outer_workers.isdisjoint(inner_workers)
    return Nesting(inner, outer_tasks, outer_workers) if are_apart else None


def _handouts_in_tasks(run: Run) -> set[Place]:
    """In a worker's process, or in a function in which one of the main process's workers waits."""
    samples = (sample for worker in run.workers if worker.is_thread for sample in worker.samples)
    stacks = {sample.stack for sample in samples if sample.state == "queue_wait"}
    frames = (run.frames[frame] for stack in stacks for frame in run.stacks[stack])
    waiting = {(place.file, place.function) for place in frames if place.user}
    return {
        entry.place
        for entry in run.submissions
        if entry.place and not (entry.starts_workers or api_of(entry.api).sends_messages)
        if run.processes[entry.process].role == "worker" or (waiting and _function_at(run, entry.place) in waiting)
    }


def _function_at(run: Run, place: Place) -> tuple[str, str]:
    """A comprehension counts as a part of the function around it."""
    statement = statement_at(run, place)
    return place.file, statement.function.name if statement and statement.function else place.function
