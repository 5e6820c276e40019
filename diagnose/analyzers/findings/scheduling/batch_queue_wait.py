"""The batch jobs that bring the workers wait in the queue."""

from collections.abc import Iterator, Mapping

import numpy as np

from diagnose.analyzers.attribution.causes.batch_queue import lost_in_queue, pending_jobs
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Scalar

ENTRY = Entry(
    id="batch-queue-wait",
    order=13,
    gist="the workers wait in a batch system's queue",
    meaning="Your script asked SLURM, PBS or LSF for workers, and the batch system had no room for them yet. "
    "Your code is not the cause.",
    recognised="Batch jobs were submitted but have brought no worker, while the script or its tasks wait for one.",
    fix="Ask for less in each job, above all a shorter time limit: small jobs fit into gaps in the schedule.",
    effects=("starvation", "hang", "startup-overhead"),
)

_USUAL_S = 4.0  # An idle batch system takes about this long to start a job, and Python in it.
_WARNING_SHARE, _NOTE_SHARE = 0.2, 0.05  # Of the run, as for other losses.
_WHY_PENDING = {
    "sbatch": "squeue --me --start",
    "qsub": "qstat -u $USER",
    "bsub": "bjobs -p",
    "condor_submit": "condor_q -better-analyze",
}
_RECENT_S = 3.0  # The last records of a run may be this old.


def find(view: View) -> Iterator[Finding]:
    if "pending_jobs" not in view.run.gauges:
        return
    lost = lost_in_queue(view)
    lost_s = float(lost.sum())
    if lost_s < max(_USUAL_S, _NOTE_SHARE * view.wall_s):
        return
    request = next((event.facts for event in view.run.events if event.kind == "batch-request"), {})
    place = view.pool_starts[0].place if view.pool_starts else None
    remedy, minor = Remedy("smaller-jobs", None, place), lost_s < _WARNING_SHARE * view.wall_s
    title = "Workers wait in the batch queue"
    yield ENTRY.loss(view, lost, remedy, title, _evidence(view, lost_s), _advice(view, request), minor)


def _evidence(view: View, lost_s: float) -> list[str]:
    pending = pending_jobs(view)
    waited_s = float(np.minimum(pending, 1) @ view.widths)
    asked = round(float(view.levels(view.sum([view.run.gauges.get("batch_jobs")])).max()))
    evidence = [
        f"The cluster asked for {counted(asked, 'batch job')}. For {seconds(waited_s)}, up to "
        f"{round(float(pending.max()))} had brought no worker, which cost about {seconds(lost_s)}."
    ]
    if not view.run.workers:
        evidence.append("No worker ever came.")
    elif pending[np.searchsorted(view.edges, view.wall_s - _RECENT_S) - 1 :].all():
        evidence.append("Some had still not started at the end.")
    return evidence


def _advice(view: View, request: Mapping[str, Scalar]) -> str:
    settings = ", ".join(f"`{name}={value}`" for name, value in request.items() if name != "command")
    prose = "Small, short jobs start sooner: ask for no more time, cores and memory than the work needs."
    if settings:
        prose += f" Each job now asks for {settings}."
    if not view.run.workers:
        prose += " If the jobs have left the queue, their workers failed to start: read the jobs' log files."
    if command := _WHY_PENDING.get(str(request.get("command")).partition(" ")[0]):
        return f"{prose} This shows why a job waits:\n{command}"
    return prose
