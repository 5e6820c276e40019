"""Tasks that hand their work to another pool, or to threads of their own, and wait for it."""

from typing import NamedTuple

from diagnose.analyzers.engines import api_of, profile_of
from diagnose.analyzers.source import statement_at
from diagnose.recording.model import Run, Submission, Task, Worker
from diagnose.recording.place import Place


class Nesting(NamedTuple):
    outer_tasks: list[Task]
    outer_workers: list[Worker]
    inner_groups: set[int]
    inner_workers: list[Worker]
    is_shared: bool
    """All outer tasks use one pool. Else each has its own."""

    @property
    def is_work_inside(self) -> bool:
        """Whether the inner workers do more than the outer ones."""
        return _work_s(self.inner_workers) > _work_s(self.outer_workers)


def _work_s(workers: list[Worker]) -> float:
    return sum(each.ledger.totals.get("compute", 0.0) + each.ledger.totals.get("io", 0.0) for each in workers)


def nesting_of(run: Run) -> Nesting | None:
    handouts = _handouts_in_tasks(run) if len(run.groups) > 1 else []
    lines = {entry.place for entry in handouts}
    groups = {index for index, group in enumerate(run.groups) if group.place in lines}
    by_hand = {index for index, worker in enumerate(run.workers) if _is_started_by_a_worker(run, worker)}
    if not (groups or by_hand):
        return None
    tasks = [task for task in run.tasks if task.group not in groups and not run.groups[task.group].foreign]
    outer = {task.worker for task in tasks}
    inner = by_hand | {task.worker for task in run.tasks if task.group in groups}
    if not (outer and inner and outer.isdisjoint(inner)):  # A task may also give work to the cluster that runs it.
        return None
    return Nesting(
        outer_tasks=tasks,
        outer_workers=[run.workers[index] for index in sorted(outer)],
        inner_groups=groups,
        inner_workers=[worker for index, worker in enumerate(run.workers) if index not in outer],
        is_shared=any(_uses_drivers_pool(run, entry) for entry in handouts),
    )


def _is_started_by_a_worker(run: Run, worker: Worker) -> bool:
    is_plain_thread = worker.is_thread and not profile_of(worker.engine).has_tasks
    return is_plain_thread and run.processes[worker.process].role == "worker"


def _handouts_in_tasks(run: Run) -> list[Submission]:
    """In a worker's process, or in a function in which one of the main process's workers waits."""
    samples = (sample for worker in run.workers if worker.is_thread for sample in worker.samples)
    stacks = {sample.stack for sample in samples if sample.state == "queue_wait"}
    frames = (run.frames[frame] for stack in stacks for frame in run.stacks[stack])
    waiting = {(place.file, place.function) for place in frames if place.user}
    return [
        entry
        for entry in run.submissions
        if entry.place and not api_of(entry.api).sends_messages
        if run.processes[entry.process].role == "worker" or (waiting and _function_at(run, entry.place) in waiting)
    ]


def _function_at(run: Run, place: Place) -> tuple[str, str]:
    """A comprehension counts as a part of the function around it."""
    statement = statement_at(run, place)
    return place.file, statement.function.name if statement and statement.function else place.function


def _uses_drivers_pool(run: Run, entry: Submission) -> bool:
    """One that the task's own function has not made."""
    statement = statement_at(run, entry.place)
    call = statement.call(*api_of(entry.api).methods) if statement and not entry.starts_workers else None
    if not (statement and call and call.receiver) or run.processes[entry.process].role == "worker":
        return False
    made = statement.definition(call.receiver)
    return made is None or made.function is not statement.function
