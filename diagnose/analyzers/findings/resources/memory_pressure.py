"""Spilling, pausing and swapping."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Curve, Finding, Severity
from diagnose.analyzers.engines import advise, profile_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.graphs.held import held_for_reduction
from diagnose.analyzers.graphs.piece_sizes import too_large
from diagnose.analyzers.memory import footprint
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Worker

ENTRY = Entry(
    id="memory-pressure",
    order=10,
    gist="workers spill to disk, pause or swap",
    meaning="When its memory fills, a cluster's worker writes results to disk and later reads them back, and near "
    "its limit it stops taking tasks. A machine that is full swaps, which is slower still.",
    recognised="Threads idle while their worker spills or is paused; or the machine swaps while the job holds "
    "most of it.",
    effects=("io-bound",),
)

_SWAP_BYTES = 200e6  # A system swaps out a little even when it has room.
_MOST_OF_MEMORY = 0.6  # Below this, other programs may be why it swaps.
_SWAP_WARNING_SHARE = 0.15  # With less time lost, what was swapped out was not needed.
_WHOLE_BUCKET = 0.99  # A bucket that a worker only partly lived in would show a dip.
_FEW_RESULTS = 0.2  # Of a worker's memory.
_FILLING_S = 0.1  # A call this shortly before the spill has not yet filled any memory.


def memory_curve(view: View, worker: Worker) -> Curve:
    is_alive = view.alive(worker.start, worker.end) >= _WHOLE_BUCKET * view.widths
    megabytes = footprint.resident(view, view.run.processes[worker.process]) / 1e6
    limit = (worker.memory_limit_bytes or 0) / 1e6 or None
    return Curve(f"memory of {worker.name}, in MB", megabytes[is_alive & (megabytes > 0)].tolist(), limit)


def find(view: View) -> Iterator[Finding]:
    if finding := spilling(view) or _swapping(view):
        yield finding


def spilling(view: View) -> Finding | None:
    workers, lost = view.run.workers, view.losses.series("memory")
    written, read, spill_s = map(view.counter, ("spill_write_bytes", "spill_read_bytes", "spill_s"))
    paused_s = float(view.gauge("paused").sum())
    if not lost.any() or not (written or read or paused_s):
        return None
    fullest = max(workers, key=lambda worker: view.run.processes[worker.process].peak_rss_bytes or 0)
    limit = fullest.memory_limit_bytes
    evidence = []
    if written or read:
        evidence.append(
            f"The data does not fit in the workers' memory{f' ({size(limit)} each)' if limit else ''}. They wrote "
            f"{size(written)} to disk and read {size(read)} back, which took {seconds(spill_s)}."
        )
    if paused_s:
        evidence.append(f"Workers were paused for {seconds(paused_s)} because their memory was nearly full.")
    on_disk = view.levels(view.gauge("spilled_bytes"))
    peak = view.run.processes[fullest.process].peak_rss_bytes or 0
    engine = profile_of(fullest.engine)
    enough = (peak + float(on_disk.max()) / len(workers)) / engine.spills_at
    began = float(view.edges[int(((on_disk > 0) | (lost > 0)).argmax()) + 1])
    # A level is spread over its whole window, which may begin before the first call.
    began = max(began, min((time for entry in view.submissions for time in entry.times), default=0.0))
    entry = view.submitted_before(began - min(_FILLING_S, began)) or view.submitted_before(began)
    remedy = Remedy("more-memory", "spill", entry.place if entry else None, enough)
    prose = "Give the workers more memory, or hold less at once (persist less, use smaller chunks)."
    in_results = float(view.levels(view.sum([fullest.gauges.get("managed_bytes")])).max())
    if not written and view.gauge("managed_bytes").any() and in_results < _FEW_RESULTS * peak:
        evidence.append(f"Little of the {size(peak)} in {fullest.name} was the results of tasks.")
        prose = (
            "Look for what a task builds while it runs, or leaves behind in a global, a cache or the worker: that "
            "cannot be written to disk. If it is all needed, give the workers more memory."
        )
    advice = advise(engine, prose, remedy, size=size(enough))
    title = "Workers are short of memory"
    if limit and (cause := held_for_reduction(view, limit * len(workers)) or too_large(view, limit / fullest.threads)):
        title, remedy, advice = cause.title, cause.fix.remedy, cause.fix.advice
        evidence = [*cause.evidence, *evidence]
    finding = ENTRY.loss(view, lost, remedy, title, evidence, advice)
    finding.curves = [memory_curve(view, fullest)]
    return finding


def _swapping(view: View) -> Finding | None:
    """The machine swaps, and this job holds most of its memory."""
    for host in view.run.hosts:
        swapped, limit = host.swapped_bytes or 0, footprint.limit_of(host)
        if swapped <= _SWAP_BYTES or limit is None:
            continue
        held, (allowed, whose) = footprint.held(view, host.name), limit
        if held.max() > _MOST_OF_MEMORY * allowed:
            evidence = [
                f"The job held {size(held.max())} of the {size(allowed)} {whose}, and the system moved "
                f"{size(swapped)} to and from disk to make room (swapping)."
            ]
            advice = f"Use fewer than {counted(view.peak_lanes, 'worker')}, or let each hold less data at once."
            lost = view.losses.seconds("io", "unknown")
            severity: Severity = "warning" if lost > _SWAP_WARNING_SHARE * view.wall_s else "note"
            fitting = max(int(view.peak_lanes * _MOST_OF_MEMORY * allowed / held.max()), 1)
            remedy = Remedy("fewer-workers", None, next((entry.place for entry in view.pool_starts), None), fitting)
            if view.peak_lanes == 1:
                remedy = Remedy("free-memory", None, view.main_place)
            title = "The machine is short of memory"
            return Finding(ENTRY.id, title, evidence, advice, severity, lost_s=lost, remedy=remedy)
    return None
