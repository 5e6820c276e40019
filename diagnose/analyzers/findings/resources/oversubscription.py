"""More runnable threads than usable cores."""

from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.attribution.causes.spinning import SPINNING_FIX, Spin, spinning
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding, Severity
from diagnose.analyzers.engines import advise, package_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import spinning_workers, tied_to_few_cores
from diagnose.analyzers.timeline.stacks import hottest_line, seconds_by_stack
from diagnose.analyzers.words import counted, percent, seconds

ENTRY = Entry(
    id="oversubscription",
    order=9,
    gist="more threads want to run than there are cores",
    meaning="NumPy's math libraries start a thread for each core, in every worker. With a worker on each core too, "
    "they fight for the cores, and spin while they wait for each other. A container may allow few cores.",
    recognised="Workers wait for a core while threads that Python does not know use much CPU time, or there are more "
    "workers than usable cores, or the job has narrowed its CPU affinity, or the main process or idle workers spin. "
    "Load from other programs is only a note.",
    fix="Set `OMP_NUM_THREADS=1` and `OPENBLAS_NUM_THREADS=1` before NumPy is imported. Do not nest pools.",
    effects=("gil-contention", "scheduler-overhead"),
    per_stage=True,
)

_LIMITS = {
    "affinity": "its CPU affinity",
    "quota": "its container's CPU quota",
    "allocation": "the batch system's allocation",
}
_TITLE = "More threads than cores"
# Waits for a core, per second of computing. A job that fits its cores also waits a little, behind its own driver.
_QUEUED_WITH_RIVALS, _QUEUED_WITH_MANY_WORKERS = 0.25, 0.4
# Their threads sleep when they have no work, so too many of them waste little. Those of BLAS and OpenMP spin.
_SLEEPING_POOLS = ("duckdb", "polars", "pyarrow")
_CROWDED_SHARE = 0.15  # Less does not change how the job's own figures read.
_WARNING_SHARE, _WARNING_S = 0.25, 0.5  # No replay confirms this loss, so it must be larger than others.
_NATIVE_SHARE = 0.3  # Per second of computing. Idle helper threads use far less.
_NATIVE_SHARE_OF_RUN = 0.05  # For workers that hardly compute.
_CPU_PER_COMPUTE = 1.4  # A worker's own overheads stay below this.
_FAR_TOO_MANY = 3  # Workers per core. A few more than cores is a common and harmless choice.


def find(view: View) -> Iterator[Finding]:
    if not view.run.workers:
        return
    computed, queued = view.total("compute"), view.total("cpu_wait", "other")
    crowded = view.losses.seconds("crowded")
    if slip := tied_to_few_cores(view) or (None if view.uses_threads else spinning_workers(view)):
        yield ENTRY.loss(view, *slip)
    elif _has_native_pools(view, computed) and view.peak_lanes > 1 and queued > _QUEUED_WITH_RIVALS * computed:
        yield _native_pools(view, queued)
    elif view.peak_lanes > view.cores and queued > _QUEUED_WITH_MANY_WORKERS * computed and _need_cores(view, queued):
        if not _are_pools_in_turn(view):
            yield _too_many_workers(view, queued)
    elif queued > _QUEUED_WITH_RIVALS * computed and (spin := spinning(view)):
        yield _spinning_driver(view, spin)
    elif crowded > _CROWDED_SHARE * view.wall_s:
        waited = seconds(view.total("cpu_wait"))
        evidence = f"Workers waited {waited} for a core, while other programs used the machine."
        advice = "Run the job when the machine is quiet, or give it cores of its own."
        yield Finding(ENTRY.id, "Other programs took the cores", [evidence], advice, "note", lost_s=crowded)


def _need_cores(view: View, queued: float) -> bool:
    """Workers that mostly wait for a peer, or for the GIL, are not short of cores."""
    return max(view.total("compute"), queued / 2) > view.total("io") and queued > view.total("gil_wait")


def _are_pools_in_turn(view: View) -> bool:
    """Small pools of threads, one after another. Those of one are still ending when the next has started."""
    calls = sum(entry.calls for entry in view.pool_starts if view.run.processes[entry.process].role != "worker")
    return view.uses_threads and calls < len(view.run.workers) <= calls * view.cores


def _has_native_pools(view: View, computed: float) -> bool:
    processes = [view.run.processes[index] for index in {worker.process for worker in view.run.workers}]
    if _seconds_in_sleeping_pools(view) > computed / 2:
        return False
    if any(process.native_cpu_s is not None for process in processes):
        native_s = sum(process.native_cpu_s or 0.0 for process in processes)
        return native_s > _NATIVE_SHARE * computed and native_s > _NATIVE_SHARE_OF_RUN * view.wall_s
    # Without threads' clocks: NumPy with no limit set, and the cores full.
    unlimited = any("numpy" in p.libraries and "1" not in p.thread_settings.values() for p in processes)
    return unlimited and sum(p.cpu_s or 0.0 for p in processes) > _CPU_PER_COMPUTE * computed + view.total("startup")


def _seconds_in_sleeping_pools(view: View) -> float:
    by_stack = seconds_by_stack(view.run.workers, "compute")
    tops = ((top, seconds) for stack, seconds in by_stack.items() for top in view.stack(stack)[-1:])
    # OpenCV is all compiled, so only the line that calls it shows it.
    return sum(seconds for top, seconds in tops if package_of(top) in _SLEEPING_POOLS or "cv2." in view.source(top))


def _usable(view: View) -> str:
    limit = next((host.limited_by for host in view.run.hosts if host.name in view.host_cores), None)
    return counted(view.cores, "core") + (f" (all that {_LIMITS[limit]} allows)" if limit else "")


def _native_pools(view: View, queued: float) -> Finding:
    each = max(int(view.cores // view.peak_lanes), 1)
    evidence = [
        f"Each worker lets its math library (BLAS or OpenMP) start threads of its own, "
        f"and all of them fight over {_usable(view)}.",
        f"The workers waited {seconds(queued)} for a core, {percent(queued / (queued + view.total('compute')))} of "
        "their working time, and such threads also burn CPU time while they wait for each other.",
    ]
    remedy = Remedy("limit-threads", "native-threads", hottest_line(view, "compute", "cpu_wait"), each)
    prose = f"Allow each worker {counted(each, 'thread')}. Set this before NumPy is imported:"
    code = "export OMP_NUM_THREADS={value} OPENBLAS_NUM_THREADS={value} MKL_NUM_THREADS={value}"
    lost = (view.states["cpu_wait"] + view.states["other"]) / view.peak_lanes
    return ENTRY.loss(view, lost, remedy, _TITLE, evidence, advise(view.engine, prose, remedy, code))


def _spinning_driver(view: View, spin: Spin) -> Finding:
    queued, question = view.states["cpu_wait"], spin.question
    lost = queued * min(spin.cpu_s / max(queued.sum(), 1e-9), 1.0) / view.peak_lanes
    evidence = (
        f"The main process asks `{question.callee}()` again and again, with no pause. That took {seconds(spin.cpu_s)} "
        f"of CPU time, while the workers waited {seconds(float(queued.sum()))} for a core."
    )
    remedy = Remedy("stop-spinning", "spinning", spin.place, saves_s=float(lost.sum()))
    return ENTRY.loss(view, lost, remedy, "The main process spins while it waits", [evidence], SPINNING_FIX)


def _too_many_workers(view: View, queued: float) -> Finding:
    nested = [entry for entry in view.pool_starts if view.run.processes[entry.process].role == "worker"]
    place = next((entry.place for entry in nested or view.pool_starts), None)
    sharing = f"{counted(view.peak_lanes, 'worker')} share {_usable(view)}"
    if nested:
        sharing += ", since workers start pools of their own"
        remedy, prose = Remedy("unnest-pools", None, place), "Keep only the outer pool."
    else:
        workers = view.whole_cores
        remedy = Remedy("fewer-workers", None, place, workers)
        prose = f"Use {counted(workers, 'worker')}, one for each core."
    evidence = [f"{sharing}. They waited {seconds(queued)} for a core, and each takes memory and time to start."]
    # The cores stay busy, so only the extra workers' start is lost.
    extra = 1 - view.cores / view.peak_lanes
    starting = np.minimum(view.states["startup"] / view.widths, 1)
    lost = (
        float(view.losses.series("startup") @ starting)
        * extra
        * (bool(nested) or view.peak_lanes >= _FAR_TOO_MANY * view.cores)
    )
    severity: Severity = "warning" if lost > max(_WARNING_SHARE * view.wall_s, _WARNING_S) else "note"
    advice = advise(view.engine, prose, remedy)
    return Finding(ENTRY.id, _TITLE, evidence, advice, severity, place, lost_s=lost, remedy=remedy)
