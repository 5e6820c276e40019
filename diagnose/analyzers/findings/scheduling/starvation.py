"""Workers idle because the driver, a feeder or the shape of the work gives them too little to run."""

import numpy as np

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.attribution.driver_work import own_samples
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.attribution.unseen_client import is_client_unseen
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.place import Place

_AT_ONCE = {
    "distributed": "results = dask.compute(*items)   # or: client.gather(client.map(f, items))",
    "dask": "results = dask.compute(*items)",
    "futures": "results = list(executor.map(f, items))",
    "joblib": "results = Parallel(n_jobs=-1)(delayed(f)(item) for item in items)",
    "multiprocessing": "results = pool.map(f, items)",
}
_SEND_FIRST = "for worker in workers: worker.send(item)\nresults = [worker.recv() for worker in workers]"
_DOING = {"compute": "computing", "io": "waiting on disk, network or sleep", "lock_wait": "waiting for a lock"}


def find(view: View) -> list[Finding]:
    if not view.run.workers:
        return []
    by_driver, by_shape = view.losses.seconds("driver"), float(view.shape.narrow.sum())
    if is_client_unseen(view):
        finding = _unfed_cluster(view)
    else:
        finding = _busy_driver(view) if by_driver > by_shape else _narrow_work(view)
    finding.lost_s = by_driver + by_shape
    finding.spans = view.spans(view.losses.series("driver") + view.shape.narrow)
    return [finding]


def _idle_sentence(view: View) -> str:
    unstarted = (view.peak_lanes * view.widths - view.lanes).clip(0) * (view.lanes > 0)
    ready_s = float((view.lanes + unstarted - view.states["startup"]).sum())
    idle = float((view.states["queue_wait"] + unstarted).sum()) / max(ready_s, 1e-9)
    return f"Workers had nothing to do for {percent(min(idle, 1))} of their time."


def _unfed_cluster(view: View) -> Finding:
    waiting = float(
        view.sum([view.run.gauges.get("waiting")]) @ view.losses.series("driver", "shape") / view.run.bucket_s
    )
    if view.groups and waiting > view.losses.seconds("driver", "shape"):
        return _narrow_work(view)
    known = "waiting" in view.run.gauges
    cause = "The scheduler had no tasks to give them" if known else "No task was waiting on any worker"
    evidence = [
        _idle_sentence(view),
        f"{cause}: the script that submits them is slow to, or hands over too few at a time"
        + ("." if known else ", or each needs the one before."),
    ]
    advice = (
        "Hand over all the work first, with its preparation inside the tasks, and collect the results afterwards. "
        f"`diagnose run` on that script names the line.\n{_AT_ONCE['distributed']}"
    )
    return Finding("starvation", "Workers get too little to do", evidence, advice, remedy="submit-together")


def _line_to_blame(view: View, stack: list[Place]) -> Place | None:
    """The line in the function that hands out the work, since that is where the work can be moved."""
    submitters = {(entry.place.file, entry.place.function) for entry in view.run.submissions if entry.place}
    beside = [place for place in stack if place.user and (place.file, place.function) in submitters]
    return beside[-1] if beside else own_line(stack)


def _busy_driver(view: View) -> Finding:
    rate = view.losses.series("driver") / view.widths
    blamed: Totals[tuple[Place | None, str, str]] = Totals()
    inner: dict[Place | None, Totals[Place]] = {}
    for thread, sample in own_samples(view):
        stack, weight = view.stack(sample.stack), float(view.sum([sample.when]) @ rate)
        place = _line_to_blame(view, stack)
        blamed[place, thread.role, sample.state] += weight
        if line := own_line(stack):
            inner.setdefault(place, Totals())[line] += weight
    place, role, state = blamed.most_common(1)[0][0] if blamed else (None, "main", "compute")
    deepest = inner[place].most_common(1)[0][0] if place in inner else None
    who = "The main process" if role == "main" else "One helper thread of the main process"
    within = f", mostly in `{deepest.function}` ({short(deepest)})" if deepest and deepest != place else ""
    alone = float(view.losses.driver.own @ (rate > 0.05))
    without_workers = float(rate @ (view.widths * (view.lanes <= 0))) > 0.5 * view.losses.seconds("driver")
    evidence = [
        f"{who} spent {seconds(alone)} {_DOING[state]} on its own{within}, while "
        + ("no worker was running." if without_workers else "the workers waited for it."),
        f"Only one of {counted(view.cores, 'core')} works during that time."
        if without_workers
        else _idle_sentence(view),
    ]
    advice = (
        "Move this step into the tasks, so that it runs in parallel: hand each worker the raw input "
        "(a file name, an index, raw bytes) and let it do the step itself.\n"
        "def task(raw): return work(prepare(raw))"
    )
    return Finding(
        "starvation",
        "Workers are starved by the main process",
        evidence,
        advice,
        place=place,
        remedy="move-driver-work",
    )


def _narrow_work(view: View) -> Finding:
    lost = view.shape.narrow
    middle = int(np.searchsorted(np.cumsum(lost), lost.sum() / 2))
    entry = view.submitted_before(float(view.edges[min(middle + 1, view.n)]))
    place = entry.place if entry else view.groups[0].place if view.groups else None
    lanes = counted(view.peak_lanes, "task")
    chained = [group for group in view.groups[:3] if group.name in group.depends_on]
    if entry and entry.calls >= 4 and (entry.tasks or entry.calls) < entry.calls * 2 * view.peak_lanes and not chained:
        evidence = (
            f"This line ran {counted(entry.calls, 'time')}, and the job waited for each result before it sent more. "
            f"The workers could run {lanes} at once."
        )
        code = {"send": _SEND_FIRST, "Queue.put": ""}.get(entry.api, _AT_ONCE.get(view.engine, ""))
        advice = f"Hand over all the work first, and collect the results afterwards.\n{code}"
    elif chained or (view.groups and view.groups[0].depends_on and view.groups[0].count >= 2 * view.peak_lanes):
        evidence = (
            f"The {counted(view.groups[0].count, f'`{view.groups[0].name}` task')} form a chain: each needs the result "
            f"of an earlier one, so they run one by one although the workers could run {lanes} at once."
        )
        advice = "Make the steps independent of each other, and combine their results at the end (in pairs, as a tree)."
    else:
        main = f"{counted(view.groups[0].count, f'`{view.groups[0].name}` task')}" if view.groups else "too few tasks"
        evidence = (
            f"Most of the work came as {main}, too few at a time to keep busy workers that can run {lanes} at once."
        )
        how = " (smaller chunks, or more partitions)" if view.engine in ("dask", "distributed") else ""
        advice = f"Cut the work into at least {counted(4 * view.peak_lanes, 'piece')}{how}, and submit them together."
    return Finding(
        "starvation",
        "Workers get too little to do at a time",
        [evidence, _idle_sentence(view)],
        advice.strip(),
        place=place,
        remedy="submit-together",
    )
