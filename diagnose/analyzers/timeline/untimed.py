"""ESTIMATES: the facts that a recording keeps as totals with no time, and how much of each a window is given.

Each follows the timed fact that is closest to it. A fact that is recorded with its time is cut in `window` instead,
which replaces these estimates wherever a record has `over_time`. The first release recorded none.
"""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from diagnose.recording.model import Ledger, Process, Run, State, Submission, TaskGroup, Worker

Record = TypeVar("Record", bound=Struct)


def state_share(state: State, part: Ledger, whole: Ledger) -> float:
    """A stack sample follows the time that its thread spent in the sample's state."""
    return part.totals.get(state, 0.0) / max(whole.totals.get(state, 0.0), 1e-9)


def apportion_run(part: Run, whole: Run) -> Run:
    """Payloads follow the tasks that finished, where there are tasks. The rest follows the clock."""
    by_time = by_tasks = part.job.wall_s / whole.job.wall_s
    if tasks := sum(group.count for group in whole.groups):
        by_tasks = sum(group.count for group in part.groups) / tasks
    payloads = [_scaled(payload, by_tasks, "count total_bytes seconds repeats") for payload in whole.payloads]
    solver_totals = "calls seconds capped capped_s capped_iterations warned"
    solvers = [_scaled(solver, by_time, solver_totals) for solver in whole.loops.solvers]
    return replace(
        part,
        hosts=[_scaled(host, by_time, "busy_s swapped_bytes") for host in whole.hosts],
        payloads=payloads,
        loops=_scaled(replace(part.loops, solvers=solvers), by_time, "unread_s"),
    )


def apportion_process(process: Process, cpu_share: float) -> Process:
    return _scaled(process, cpu_share, "cpu_s run_queue_s native_cpu_s probe_cpu_s")


def apportion_worker(part: Worker, whole: Worker) -> Worker:
    return _scaled(part, state_share("compute", part.ledger, whole.ledger), "tasks background_s counters")


def apportion_group(group: TaskGroup, finished_share: float) -> TaskGroup:
    """For a group of which only some tasks were kept."""
    return _scaled(group, finished_share, "count total_s items durations")


def apportion_submission(entry: Submission, calls_share: float) -> Submission:
    return _scaled(entry, calls_share, "calls seconds tasks")


def _scaled(record: Record, share: float, fields: str) -> Record:
    def scale(value: object) -> object:
        if isinstance(value, dict):
            return {key: scale(item) for key, item in value.items()}
        if isinstance(value, int):
            return round(value * share)
        return value * share if isinstance(value, float) else value

    return replace(record, **{name: scale(getattr(record, name)) for name in fields.split()})
