"""Spilling, pausing and swapping."""

from diagnose.analyzers.diagnosis import Curve, Finding, Severity
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Worker

SWAP_BYTES = 200e6


def memory_curve(view: View, worker: Worker) -> Curve:
    alive = view.alive(worker.start, worker.end)
    levels = view.sum([view.run.processes[worker.process].rss]) / view.widths
    values = [float(level) for level in levels[(alive >= 0.99 * view.widths) & (levels > 0)]]
    return Curve(
        f"memory of {worker.name}, in MB", [v / 1e6 for v in values], (worker.memory_limit_bytes or 0) / 1e6 or None
    )


def find(view: View) -> list[Finding]:
    return _spilling(view) or _swapping(view)


def _spilling(view: View) -> list[Finding]:
    workers, lost = view.run.workers, view.losses.series("memory")
    written, read, spill_s = (
        sum(worker.counters.get(name, 0.0) for worker in workers)
        for name in ("spill_write_bytes", "spill_read_bytes", "spill_s")
    )
    paused_s = float(view.sum(worker.gauges.get("paused") for worker in workers).sum())
    if not lost.any() or not (written or read or paused_s):
        return []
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
    on_disk = view.sum(worker.gauges.get("spilled_bytes") for worker in workers) / view.widths
    peak = view.run.processes[fullest.process].peak_rss_bytes or 0
    # Dask begins to spill at 60% of the limit.
    enough = (peak + float(on_disk.max()) / max(len(workers), 1)) / 0.6
    advice = (
        "Give the workers more memory, or hold less at once (persist less, use smaller chunks).\n"
        f'LocalCluster(memory_limit="{size(enough)}")'
    )
    began = float(view.edges[int(((on_disk > 0) | (lost > 0)).argmax()) + 1])
    entry = view.submitted_before(began - min(0.1, began)) or view.submitted_before(began)
    return [
        Finding(
            "memory-pressure",
            "Workers are short of memory",
            evidence,
            advice,
            place=entry.place if entry else None,
            lost_s=float(lost.sum()),
            curves=[memory_curve(view, fullest)],
            spans=view.spans(lost),
            remedy="more-memory",
        )
    ]


def _swapping(view: View) -> list[Finding]:
    """The machine swaps, and this job holds most of its memory."""
    for host in view.run.hosts:
        held = view.sum(process.rss for process in view.run.processes if process.host == host.name) / view.widths
        if (host.swapped_bytes or 0) > SWAP_BYTES and host.memory_bytes and held.max() > 0.6 * host.memory_bytes:
            evidence = [
                f"The job held {size(held.max())} of the machine's {size(host.memory_bytes)}, and the system moved "
                f"{size(host.swapped_bytes or 0)} to and from disk to make room (swapping)."
            ]
            advice = f"Use fewer than {counted(view.peak_lanes, 'worker')}, or let each hold less data at once."
            lost = view.losses.seconds("io", "unknown")
            severity: Severity = "warning" if lost > 0.15 * view.wall_s else "note"
            return [
                Finding("memory-pressure", "The machine is short of memory", evidence, advice, severity, lost_s=lost)
            ]
    return []
