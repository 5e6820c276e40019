"""Threads wait for the GIL."""

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, seconds

_PROCESSES = {
    "distributed": "LocalCluster(n_workers={n}, threads_per_worker=1)",
    "dask": 'dask.config.set(scheduler="processes", num_workers={n})',
    "joblib": 'Parallel(n_jobs={n}, prefer="processes")',
    "multiprocessing": "multiprocessing.Pool({n})",
}


def find(view: View) -> list[Finding]:
    waited, computed = view.total("gil_wait"), view.total("compute")
    if not waited or not view.uses_threads:
        return []
    evidence = [
        f"Threads spent {seconds(waited)}, {percent(waited / (waited + computed))} of their working time, waiting "
        "for their turn: within one process, only one thread at a time can run Python code "
        "(the rule is called the GIL).",
        f"So {counted(view.peak_lanes, 'thread')} got little more done than one would.",
    ]
    code = _PROCESSES.get(view.engine, "concurrent.futures.ProcessPoolExecutor({n})")
    return [
        Finding(
            "gil-contention",
            "Threads take turns instead of running together",
            evidence,
            f"Use processes in place of threads: each has a GIL of its own.\n{code.format(n=round(view.parallelism))}",
            severity="warning" if waited > 0.25 * computed else "note",
            place=hottest_line(view, "compute", "gil_wait"),
            lost_s=view.losses.seconds("gil"),
            spans=view.spans(view.losses.series("gil")),
            remedy="processes",
        )
    ]
