"""More runnable threads than usable cores."""

import numpy as np

from diagnose.analyzers.diagnosis import Finding, Severity
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import Process

_LIMITS = {
    "affinity": "its CPU affinity",
    "quota": "its container's CPU quota",
    "allocation": "the batch system's allocation",
}
_TITLE = "More threads than cores"


def worker_processes(view: View) -> list[Process]:
    return [view.run.processes[index] for index in {worker.process for worker in view.run.workers}]


def native_cpu_s(view: View) -> float:
    """CPU time of BLAS and OpenMP threads."""
    return sum(process.native_cpu_s or 0.0 for process in worker_processes(view))


def find(view: View) -> list[Finding]:
    if not view.run.workers:
        return []
    computed, queued = view.total("compute"), view.total("cpu_wait") + view.total("other")
    if _has_native_pools(view, computed) and view.peak_lanes > 1 and queued > 0.25 * computed:
        return [_native_pools(view, queued)]
    if view.peak_lanes > view.cores and queued > 0.4 * computed > 0.4 * view.total("io"):
        return [_too_many_workers(view, queued)]
    crowded = view.losses.seconds("crowded")
    if crowded > 0.15 * view.wall_s:
        evidence = [
            f"Workers waited {seconds(view.total('cpu_wait'))} for a core, while other programs used the machine."
        ]
        advice = "Run the job when the machine is quiet, or give it cores of its own."
        return [Finding("oversubscription", "Other programs took the cores", evidence, advice, "note", lost_s=crowded)]
    return []


def _has_native_pools(view: View, computed: float) -> bool:
    processes = worker_processes(view)
    if any(process.native_cpu_s is not None for process in processes):
        return native_cpu_s(view) > 0.3 * computed
    # Without threads' clocks: NumPy with no limit set, and the cores full.
    unlimited = any("numpy" in p.libraries and "1" not in p.thread_settings.values() for p in processes)
    return unlimited and sum(p.cpu_s or 0.0 for p in processes) > 1.4 * computed + view.total("startup")


def _usable(view: View) -> str:
    limit = next((host.limited_by for host in view.run.hosts if host.name in view.host_cores), None)
    return counted(view.cores, "core") + (f" (all that {_LIMITS[limit]} allows)" if limit else "")


def _native_pools(view: View, queued: float) -> Finding:
    each = max(int(view.cores // view.peak_lanes), 1)
    evidence = [
        f"Each of {counted(view.peak_lanes, 'worker')} lets its math library (BLAS or OpenMP) start threads of its "
        f"own, and all of them fight over {_usable(view)}.",
        f"The workers waited {seconds(queued)} for a core, {percent(queued / (queued + view.total('compute')))} of "
        "their working time, and such threads also burn CPU time while they wait for each other.",
    ]
    advice = (
        f"Allow each worker {counted(each, 'thread')}. Set this before NumPy is imported:\n"
        f"export OMP_NUM_THREADS={each} OPENBLAS_NUM_THREADS={each} MKL_NUM_THREADS={each}"
    )
    lost = (view.states["cpu_wait"] + view.states["other"]) / view.peak_lanes
    place = hottest_line(view, "compute", "cpu_wait")
    return Finding(
        "oversubscription",
        _TITLE,
        evidence,
        advice,
        place=place,
        lost_s=float(lost.sum()),
        spans=view.spans(lost),
        remedy="limit-threads",
    )


def _too_many_workers(view: View, queued: float) -> Finding:
    starts = [entry for entry in view.run.submissions if entry.starts_workers and entry.place]
    nested = [entry for entry in starts if view.run.processes[entry.process].role == "worker"]
    evidence = [
        f"{counted(view.peak_lanes, 'worker')} share {_usable(view)}"
        + (", since workers start pools of their own" if nested else "")
        + f". They waited {seconds(queued)} for a core, and each takes memory and time to start."
    ]
    advice = (
        "Keep only the outer pool."
        if nested
        else f"Use {counted(max(int(view.cores), 1), 'worker')}, one for each core."
    )
    # The cores stay busy, so only the extra workers' start is lost.
    extra = 1 - view.cores / view.peak_lanes
    starting = np.minimum(view.states["startup"] / view.widths, 1)
    place = (nested or starts)[0].place if starts else None
    lost = float(view.losses.series("startup") @ starting) * extra * (bool(nested) or view.peak_lanes >= 3 * view.cores)
    severity: Severity = "warning" if lost > max(0.25 * view.wall_s, 0.5) else "note"
    return Finding("oversubscription", _TITLE, evidence, advice, severity, place, lost_s=lost)
