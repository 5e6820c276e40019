"""Tasks mostly wait on disk, network or sleep."""

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, seconds

MORE_LANES = 4
_THREADS = {
    "distributed": "LocalCluster(n_workers={workers}, threads_per_worker={each})",
    "dask": 'dask.config.set(scheduler="threads", num_workers={n})',
    "joblib": 'Parallel(n_jobs={n}, prefer="threads")',
    "multiprocessing": "multiprocessing.pool.ThreadPool({n})",
}


def _programs_cpu_s(view: View) -> float:
    """A task that waits for a program that it started keeps a core busy through that program."""
    seen = sum(process.cpu_s or 0.0 for process in view.run.processes if process.role == "other")
    waiting = sum(
        sample.seconds
        for owner in view.lane_owners
        for sample in owner.samples
        if sample.state == "io" and any(place.file.endswith("subprocess.py") for place in view.stack(sample.stack))
    )
    # Brief programs come and go between two looks, but the machine's own counter has their time.
    unowned = sum(host.busy_s or 0.0 for host in view.run.hosts) - float(view.cpu.sum()) + seen
    return max(seen, min(waiting, unowned))


def find(view: View) -> list[Finding]:
    waited, lost = view.total("io"), view.losses.series("io")
    if not lost.any():
        return []
    lost = lost * max(1 - _programs_cpu_s(view) / max(waited, 1e-9), 0.0)
    share = waited / max(waited + view.total("compute"), 1e-9)
    lanes, workers = view.peak_lanes, max(min(len(view.run.workers), view.peak_lanes), 1)
    overlaps_already = lanes > 2 * view.cores
    who = "Tasks" if view.run.workers else "The job"
    evidence = [
        f"{who} spent {seconds(waited)}, {percent(share)} of the time, waiting on disk, network or sleep, "
        f"with at most {counted(lanes, 'wait')} under way at once."
    ]
    wanted = lanes * MORE_LANES
    code = _THREADS.get(view.engine, "concurrent.futures.ThreadPoolExecutor({n})")
    advice = (
        "Waiting needs no core, so let more threads wait at once, if the disk or server can take it.\n"
        + code.format(n=wanted, workers=workers, each=wanted // workers)
    )
    return [
        Finding(
            "io-bound",
            "Most of the time goes to waiting on disk, network or sleep",
            evidence,
            advice,
            severity="note" if overlaps_already or share < 0.5 else "warning",
            place=hottest_line(view, "io"),
            lost_s=float(lost.sum()),
            spans=view.spans(lost),
            remedy="more-lanes",
        )
    ]
