"""What types cannot say about a run, checked once so that no analyzer has to."""

import math
from collections.abc import Iterable, Sized

from msgspec import Struct

from diagnose.recording.model import MAX_BUCKETS, Run, Series, Thread, Worker

_MAX_INTEGER = 2**64
_MAX_DURATION_KEY = 128
_MAX_TIME_S = 1e11
# The top byte of a float32 that is NaN, infinite, or so large that sums of it are.
_WILD_TOP_BYTES = bytes([*range(0x70, 0x80), *range(0xF0, 0x100)])


def validate(run: Run) -> None:
    """Raise ValueError if `run` contradicts itself."""
    _check_indexes(run)
    for name in run.__struct_fields__:
        # A watched loop's values may be anything; the long lists hold only indexes and bounded times.
        if name not in ("loops", "tasks", "stacks"):
            _check_values(getattr(run, name))
    _check_values([solver.over_time for solver in run.loops.solvers])
    if any(abs(key) > _MAX_DURATION_KEY for group in run.groups for key in group.durations):
        raise ValueError("a task's duration is out of range")
    if not all(abs(time) < _MAX_TIME_S for time in (run.job.started_at, *(event.time for event in run.events))):
        raise ValueError("a time is out of range")
    if not all(math.isfinite(value) for worker in run.workers for value in worker.counters.values()):
        raise ValueError("a counter is not a number")


def _check_indexes(run: Run) -> None:
    owners: list[Worker | Thread] = [*run.workers, *run.threads]
    _check_within(run.processes, "process", (owner.process for owner in owners))
    # Process 0 is a submission's default, also where no process was seen.
    _check_within(run.processes, "process", (each.process or None for each in run.submissions))
    _check_within(run.stacks, "stack", (owner.last_stack for owner in owners))
    _check_within(run.stacks, "stack", (sample.stack for owner in owners for sample in owner.samples))
    _check_within(run.frames, "frame", (max(stack, default=None) for stack in run.stacks))
    _check_within(run.groups, "task group", (task.group for task in run.tasks))
    _check_within(run.workers, "worker", (task.worker for task in run.tasks))
    _check_within(run.operations, "operation", (part.operation for task in run.tasks for part in task.parts))
    _check_within(run.operations, "operation", (max(each.inputs, default=None) for each in run.operations))
    _check_within(run.workers, "worker", (event.worker for event in run.events))


def _check_within(items: Sized, what: str, indexes: Iterable[int | None]) -> None:
    if max((index for index in indexes if index is not None), default=-1) >= len(items):
        raise ValueError(f"it refers to a {what} that it does not hold")


def _check_values(value: object) -> None:
    if isinstance(value, int):
        if abs(value) > _MAX_INTEGER:
            raise ValueError("a number is out of range")
    elif isinstance(value, Series):
        _check_series(value)
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            _check_values(getattr(value, name))
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_values(item)


def _check_series(series: Series) -> None:
    length, rest = divmod(len(series.data), 4)
    if rest or series.first + length > MAX_BUCKETS:
        raise ValueError("a time series is out of bounds")
    if len(series.data[3::4].translate(None, _WILD_TOP_BYTES)) != length:
        raise ValueError("a time series holds what is not a number")
