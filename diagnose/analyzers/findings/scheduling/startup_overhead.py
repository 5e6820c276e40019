"""Pools made again and again, and slow work at the start of each new process."""

import numpy as np

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.stacks import ENGINE_PACKAGES, own_line, package_of
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

MIN_GENERATIONS = 3


def repeated_startup(view: View) -> Array:
    """Wall time that went to starting and stopping workers, between the first task and the last."""
    tasks = view.run.tasks
    if not tasks or len(view.run.workers) < MIN_GENERATIONS * view.peak_lanes / max(
        w.threads for w in view.run.workers
    ):
        return np.zeros(view.n)
    return view.losses.series("startup") * view.alive(tasks[0].start, tasks[-1].end) / view.widths


def needless_startup(view: View) -> Totals[Place]:
    """Seconds that lanes lose to the script's top level, other than to importing what their tasks use."""
    needless = _needless_in(view, [sample for worker in view.run.workers for sample in worker.samples])
    # A fork server runs the top level once, and all lanes wait for it.
    for place, spent in _needless_in_fork_server(view).items():
        needless[place] += spent * view.peak_lanes
    return needless


def _needless_in_fork_server(view: View) -> Totals[Place]:
    """Modules that the job asked it to preload are left out: that is the cure for a slow start."""
    samples = [sample for thread in view.threads_in("helper") for sample in thread.samples]
    return _needless_in(view, [sample for sample in samples if _runs_script_again(view.stack(sample.stack))])


def _runs_script_again(stack: list[Place]) -> bool:
    return any(place.function == "import_main_path" for place in stack)


def _needless_in(view: View, samples: list[Sample]) -> Totals[Place]:
    at_work = {sample.stack for worker in view.run.workers for sample in worker.samples if sample.state != "startup"}
    used = {package_of(place) for stack in at_work for place in view.stack(stack)}
    needless: Totals[Place] = Totals()
    for sample in samples:
        stack = view.stack(sample.stack)
        own = [index for index, place in enumerate(stack) if place.user]
        if sample.state == "startup" and own and stack[own[0]].function == "<module>":
            inner = stack[own[-1] + 1 :]
            imported = next((package_of(place) for place in inner if package_of(place)), None)
            importing = any("importlib" in place.file for place in inner)
            if not importing or imported not in {*used, *ENGINE_PACKAGES, "numpy", None}:
                needless[stack[own[0]] if not importing else own_line(stack) or stack[own[0]]] += sample.seconds
    return needless


def find(view: View) -> list[Finding]:
    if not view.run.workers:
        return []
    again, needless = repeated_startup(view), needless_startup(view)
    needless_s = sum(needless.values()) / view.peak_lanes
    if again.sum() > 1.5 * needless_s or (again.any() and len(view.run.workers) > 8 * view.peak_lanes):
        return [_many_pools(view, again)]
    return [_slow_start(view, needless, needless_s)] if needless else []


def _many_pools(view: View, lost: Array) -> Finding:
    workers = view.run.workers
    starts = [entry for entry in view.run.submissions if entry.starts_workers and entry.place]
    entry = max(starts or view.submissions, key=lambda each: each.calls, default=None)
    each = view.total("startup") / sum(worker.threads for worker in workers)
    evidence = [
        f"The job started {counted(len(workers), 'worker')} to use {view.peak_lanes} at a time. Each took "
        f"{seconds(each)} to start, and then worked for {seconds(view.total('compute') / len(workers))}."
    ]
    if entry and entry.calls >= MIN_GENERATIONS:
        evidence.insert(0, f"This line starts new workers {counted(entry.calls, 'time')}.")
        make = {"Cluster": "Client()", "Executor": "ProcessPoolExecutor()"}.get(entry.api, "Pool()")
        advice = (
            "Start the workers once, before the loop, and use them for every round.\n"
            f"with {make} as pool:\n    for items in rounds: pool.map(f, items)"
        )
    else:
        advice = "Let workers live on: drop `maxtasksperchild` (or `max_tasks_per_child`), or raise it."
    return Finding(
        "startup-overhead",
        "Workers are started again and again",
        evidence,
        advice,
        place=entry.place if entry else None,
        lost_s=float(lost.sum()),
        spans=view.spans(lost),
        remedy="one-pool",
    )


def _slow_start(view: View, needless: Totals[Place], lost_s: float) -> Finding:
    place, spent = needless.most_common(1)[0]
    in_server = _needless_in_fork_server(view).get(place)
    if in_server:
        evidence = (
            f"The fork server runs the top of your script again, and this line takes it {seconds(in_server)} "
            "before any worker can start."
        )
    else:
        evidence = (
            f"Each new process runs the top of your script again, and this line takes it "
            f"{seconds(spent / len(view.run.workers))} before it can work."
        )
    starting = view.states["startup"] + view.state_of(view.threads_in("helper"), "startup") * bool(in_server)
    advice = (
        "If the tasks do not need it, move it below the guard, which only the main process runs.\n"
        'if __name__ == "__main__":'
    )
    return Finding(
        "startup-overhead",
        "Each worker is slow to start",
        [evidence],
        advice,
        severity="warning" if lost_s > 0.5 else "note",
        place=place,
        lost_s=lost_s,
        spans=view.spans(starting),
        remedy="light-start",
    )
