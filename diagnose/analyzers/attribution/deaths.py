"""Which workers died. Findings, gates and timelines all go by this one rule."""

import signal

from msgspec import Struct

from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Event

CTRL_C_STATUS = 128 + signal.SIGINT
_STOPPING_S = 1.0  # About what a driver takes to end after its workers.
_AROUND_S = 0.1  # The scheduler notes a removal about this near its cause.
_CLOSING_S = 0.08  # Nearly all of the time on one side of the removal.


class Death(Struct):
    """All that was recorded of one worker's end."""

    worker: int | None
    time: float
    exit_code: int | None = None
    """Set if its parent saw it end badly, and had not asked it to end."""
    memory_kill: Event | None = None
    removal: Event | None = None
    """The scheduler's account."""

    @property
    def lost_results(self) -> int:
        count = self.removal.facts.get("lost_results") if self.removal else None
        return count if isinstance(count, int) else 0

    @property
    def history(self) -> bool:
        """Whether it is known only from what a cluster remembers."""
        if self.memory_kill:
            return self.memory_kill.history
        return self.exit_code is None and self.removal is not None and self.removal.history


def deaths(view: Timeline) -> list[Death]:
    """The earliest first."""
    run = view.run
    ends: dict[object, Death] = {}
    for index, worker in enumerate(run.workers):
        process = run.processes[worker.process]
        ended_badly = process.exit_code not in (None, 0, -signal.SIGINT) or process.exited_abruptly
        if ended_badly and not worker.is_thread:
            ends[worker.address or index] = Death(index, worker.end, process.exit_code)
    for event in run.events:
        if event.kind in ("memory-kill", "worker-lost"):
            end = ends.setdefault(event.facts.get("address") or event.worker, Death(event.worker, event.time))
            if event.kind == "memory-kill":
                end.memory_kill, end.time = event, event.time
            else:
                end.removal = event
    return sorted((end for end in ends.values() if _is_death(view, end)), key=lambda death: death.time)


def _is_death(view: Timeline, end: Death) -> bool:
    """A worker died if it ended badly, and neither the job nor its user had asked it to end."""
    removal = end.removal
    if end.memory_kill:
        return True
    if _ended_with_job(view, end.time) or (removal and removal.facts.get("expected")):
        return False
    if end.exit_code is not None:
        return True
    return removal is not None and _took_work_along(view, removal) and not _cluster_was_closing(view, removal)


def _ended_with_job(view: Timeline, time: float) -> bool:
    """Ctrl-C and a timeout reach the workers a moment before the driver ends."""
    job = view.run.job
    was_stopped = job.ended_by in ("timeout", "signal") or job.exit_code == CTRL_C_STATUS
    return time >= view.wall_s - (_STOPPING_S if was_stopped else 0.0)


def _took_work_along(view: Timeline, removal: Event) -> bool:
    if removal.facts.get("assigned_tasks"):
        return True
    # An idle worker that closes in good order always holds some results.
    if removal.facts.get("closed_cleanly"):
        return False
    # So does one whose parent would have seen a bad exit.
    if removal.worker is not None and view.run.processes[view.run.workers[removal.worker].process].start_method:
        return False
    return bool(removal.facts.get("lost_results"))


def _cluster_was_closing(view: Timeline, removal: Event) -> bool:
    """For clusters that do not say which workers they dismiss: the driver was busy starting or stopping workers."""
    if removal.time < 0:
        return False
    starting = view.state_of(view.drivers, "startup")
    return float(view.between(starting, removal.time - _AROUND_S, removal.time + _AROUND_S)) > _CLOSING_S
