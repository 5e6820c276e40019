"""What each worker did in its last seconds."""

from msgspec import Struct

from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Run, State, Worker

RECENT_S = 2.0
SILENT_S = 10.0


class Status(Struct, frozen=True):
    name: str
    state: State | None
    """None if it has not been heard for a while."""
    cores: float | None
    rss_bytes: float | None
    tasks: int | None


def statuses(run: Run) -> list[Status]:
    view = Timeline(run)
    return [_status(view, worker) for worker in run.workers]


def _status(view: Timeline, worker: Worker) -> Status:
    if worker.end < view.wall_s - SILENT_S:
        return Status(worker.name, None, None, None, worker.tasks)
    process = view.run.processes[worker.process]
    recent = view.alive(max(worker.end - max(RECENT_S, view.run.bucket_s), worker.start), worker.end) / view.widths
    seconds = max(float(recent @ view.widths), 1e-9)
    states = {state: float(view.sum([series]) @ recent) for state, series in worker.ledger.buckets.items()}
    cpu_s = states.get("compute", 0.0) if worker.is_thread else float(view.sum([process.cpu]) @ recent)
    rss = float(view.sum([process.rss]) @ recent) / seconds
    return Status(worker.name, max(states, key=states.__getitem__, default="other"), cpu_s / seconds, rss, worker.tasks)
