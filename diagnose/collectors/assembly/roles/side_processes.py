"""Processes that a job starts for one function of its own, and that turn out to be no workers."""

from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.recording.model import ProcessRole, Submission

_ABOUT = 0.15  # Of a pool's life. A monitor notices the end only when it next wakes.
_AT_WORK = 0.5  # Of one core. Beside a pool that mostly waits, another process that waits may well be doing the same.
_NEXT_TO_NOTHING = 0.03  # Of the pool's CPU time.


def side_roles(streams: list[Stream], submissions: list[Submission], wall_s: float) -> dict[Stream, ProcessRole]:
    roles: dict[Stream, ProcessRole] = dict.fromkeys(_monitors(streams, wall_s), "helper")
    return roles | dict.fromkeys(_inner_drivers(streams, submissions), "driver")


def _inner_drivers(streams: list[Stream], submissions: list[Submission]) -> list[Stream]:
    """Processes that were started for one function, which starts worker processes of its own: a job within the job."""
    with_pools = {entry.process for entry in submissions if entry.starts_workers and entry.api != "Process"}
    parents = {(each.process.host, each.process.parent_pid) for each in streams if each.process.role == "worker"}

    def has_workers(process: ProcessTotals) -> bool:
        return process.index in with_pools or (process.host, process.pid) in parents

    def is_driver(stream: Stream) -> bool:
        has_one_function = stream.role is not None and stream.role.task is not None
        has_lanes = any(thread.engine and thread.role != "main" for thread in stream.threads.values())
        # One that has failed stays a worker, so that its death is told.
        has_died = bool(stream.process.exit_code)
        return has_one_function and not (has_lanes or has_died) and sum(t.tasks for t in stream.threads.values()) <= 1

    return [stream for stream in streams if has_workers(stream.process) and is_driver(stream)]


def _monitors(streams: list[Stream], wall_s: float) -> list[Stream]:
    """Processes that only sleep or wait beside a pool that computes, and that end with it."""
    pooled = [each for each in streams if each.role and each.role.engine and each.role.task is None]
    if not pooled:
        return []
    start = min(each.process.start for each in pooled)
    end = max(each.process.end(wall_s) for each in pooled)
    cpu_s = sum(each.process.cpu_inside.total for each in pooled)

    def is_monitor(stream: Stream) -> bool:
        main, process = stream.main_thread(), stream.process
        if not (main and stream.role and stream.role.task) or main.tasks > 1:
            return False
        has_died = process.exit_code and process.asked_to_end is None
        slack_s = _ABOUT * (end - start)
        is_beside = process.start < start + slack_s and abs(process.end(wall_s) - end) < slack_s
        return is_beside and not has_died and _computed_s(stream) < _NEXT_TO_NOTHING * cpu_s

    queued_s = sum(each.process.over_time.total("run_queue_s") for each in pooled)
    has_work = cpu_s + queued_s > _AT_WORK * (end - start)
    return [stream for stream in streams if has_work and is_monitor(stream)]


def _computed_s(stream: Stream) -> float:
    return sum(thread.seconds_in("compute") for thread in stream.threads.values())
