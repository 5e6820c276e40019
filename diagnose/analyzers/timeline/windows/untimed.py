"""ESTIMATES: the facts that a recording keeps as totals with no time, and how much of each a window is given.

Each follows the timed fact that is closest to it. A fact that is recorded with its time is cut in `window` instead,
which replaces these estimates wherever a record has `over_time`. The first release recorded none.
"""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from diagnose.recording.loops import LoopFacts, Solver
from diagnose.recording.model import Host, Ledger, Payload, Process, Run, State, Submission, TaskGroup, Worker

Record = TypeVar("Record", bound=Struct)
_TOTALS: dict[type, str] = {
    Host: "busy_s swapped_bytes",
    Process: "cpu_s run_queue_s native_cpu_s probe_cpu_s",
    Worker: "tasks background_s counters",
    TaskGroup: "count total_s items durations",
    Submission: "calls seconds tasks",
    Payload: "count total_bytes seconds repeats",
    Solver: "calls seconds capped capped_s capped_iterations warned",
    LoopFacts: "unread_s",
}


def state_share(state: State, part: Ledger, whole: Ledger) -> float:
    """A stack sample follows the time that its thread spent in the sample's state."""
    return part.totals.get(state, 0.0) / max(whole.totals.get(state, 0.0), 1e-9)


def apportion_run(part: Run, whole: Run) -> Run:
    """Payloads follow the tasks that finished, where there are tasks. The rest follows the clock."""
    by_time = by_tasks = part.job.wall_s / whole.job.wall_s
    if tasks := sum(group.count for group in whole.groups):
        by_tasks = sum(group.count for group in part.groups) / tasks
    solvers = [apportion(solver, by_time) for solver in whole.loops.solvers]
    return replace(
        part,
        hosts=[apportion(host, by_time) for host in whole.hosts],
        payloads=[apportion(payload, by_tasks) for payload in whole.payloads],
        loops=apportion(replace(part.loops, solvers=solvers), by_time),
    )


def apportion(record: Record, share: float) -> Record:
    def scale(value: object) -> object:
        if isinstance(value, dict):
            return {key: scale(item) for key, item in value.items()}
        if isinstance(value, int):
            return round(value * share)
        return value * share if isinstance(value, float) else value

    return replace(record, **{name: scale(getattr(record, name)) for name in _TOTALS[type(record)].split()})
