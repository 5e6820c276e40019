"""Workers idle because the driver, a feeder or the shape of the work gives them too little to run."""

from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.attribution.causes.driver_work import own_samples, takes_results
from diagnose.analyzers.attribution.causes.unseen_client import is_client_unseen
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import is_chain
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.scheduling._bundles import sent_in_bundles
from diagnose.analyzers.findings.scheduling._plain_python import add_processes
from diagnose.analyzers.graphs.large_results import final_joining
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.slips import (
    WHOLE_JOB_SLIPS,
    busy_pool,
    left_unread,
    listener_in_pool,
    sleeping_driver,
    slow_callback,
    timed_out,
    too_few_callers,
    too_small,
    waits_to_borrow,
)
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.timeline.timeline import is_fair_sample
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import Submission, TaskGroup
from diagnose.recording.place import Place

ENTRY = Entry(
    id="starvation",
    order=1,
    gist="workers idle because they are given too little to run",
    meaning="The workers are ready, but nothing reaches them. Either the main process does a slow step itself before "
    "it hands out each task, or the job waits for one result before it sends the next task.",
    recognised="Cores stand idle while the main process is in your own code, or while fewer tasks are ready than "
    "there are workers. Or the main process runs a function that was meant for them, as in `submit(work(x))`. "
    "It also covers a slow callback, a main process that sleeps, `run` in place of `start`, a wait right after each "
    "`start`, workers that end only on a timeout or once their queue is read, a few long tasks that go to one "
    "process in a bundle, a small pool that holds up another, a task that only listens and so keeps a worker from the "
    "rest, and an engine that was not told to start any workers, or told not to.",
    per_stage=True,
    if_no_gain=add_processes,
)

_DOING = {"compute": "computing", "io": "waiting on disk, network or sleep", "lock_wait": "waiting for a lock"}
_CALLS_OF_A_LOOP = 4  # Fewer calls from one line are steps of the job, which may well depend on each other.
_IDLE_RATE = 0.05  # Where less of a bucket is lost, the driver's work held nobody up.
_MOSTLY = 0.5  # The evidence tells of the larger part.
_OWN_FINDING = 0.2  # Of all the idle time. Less is told with the rest.
_AS_A_TREE = "Make the steps independent of each other, and combine their results at the end (in pairs, as a tree)."
_AMPLE_PER_LANE = 2  # With one task to run and one waiting, a lane is not short of work.


def find(view: View) -> Iterator[Finding]:
    if slip := next(filter(None, (find_slip(view) for find_slip in WHOLE_JOB_SLIPS)), None):
        yield ENTRY.loss(view, *slip)
        return
    if not view.run.workers or waits_to_borrow(view):
        return
    if slip := sent_in_bundles(view) or listener_in_pool(view):
        yield ENTRY.loss(view, *slip)
        return
    if slip := timed_out(view) or left_unread(view):
        yield ENTRY.loss(view, *slip)
    by_driver, by_shape = view.losses.series("driver"), view.shape.narrow - final_joining(view)
    if is_client_unseen(view):
        yield _unfed_cluster(view, by_driver + by_shape)
        return
    least_s = _OWN_FINDING * float((by_driver + by_shape).sum())
    for serial in _before_and_after_tasks(view, by_driver):
        if serial.sum() > least_s:
            by_driver = by_driver - serial
            yield _busy_driver(view, serial, serial)
    if by_driver.sum() > by_shape.sum():
        yield _busy_driver(view, by_driver + by_shape, by_driver)
    elif slip := too_few_callers(view, by_driver + by_shape):
        yield ENTRY.loss(view, *slip)
    elif pool := busy_pool(view):
        if slip := too_small(view, pool, by_driver + by_shape):
            yield ENTRY.loss(view, *slip)
    elif not _has_more_lanes_than_use(view):
        yield _narrow_work(view, by_driver + by_shape)


def _has_more_lanes_than_use(view: View) -> bool:
    """One call gave the cores ample work that needs them. Lanes then idle only because there are too many."""
    is_ample = view.task_count >= view.peak_lanes > PIECES_PER_LANE * view.cores
    is_one_call = view.call_count == 1 and not view.engine.has_graph
    return is_one_call and is_ample and view.total("cpu_wait") > view.total("compute", "io")


def _before_and_after_tasks(view: View, lost: Array) -> list[Array]:
    """Reading the input and writing the output are steps of their own, at lines of their own."""
    tasks = view.own_tasks
    if not is_fair_sample(tasks, view.task_count) or not tasks:
        return []
    first, last = tasks[0].start, max(task.end for task in tasks)
    return [lost * view.within([span]) for span in ((0.0, first), (last, view.wall_s))]


def _idle_sentence(view: View) -> str:
    unstarted = (view.peak_lanes * view.widths - view.lanes).clip(0) * (view.lanes > 0)
    ready_s = float((view.lanes + unstarted - view.states["startup"]).sum())
    idle = float((view.states["queue_wait"] + unstarted).sum()) / max(ready_s, 1e-9)
    return f"Workers had nothing to do for {percent(min(idle, 1))} of their time."


def _unfed_cluster(view: View, lost: Array) -> Finding:
    idle = view.losses.series("driver", "shape")
    if view.groups and view.sum([view.run.gauges.get("waiting")]) @ idle / view.run.bucket_s > idle.sum():
        return _narrow_work(view, lost)
    why = "the script that submits them is slow to, or hands over too few at a time"
    if "waiting" in view.run.gauges:
        cause = f"The scheduler had no tasks to give them: {why}."
    else:
        cause = f"No task was waiting on any worker: {why}, or each needs the one before."
    remedy = Remedy("submit-together", "rounds")
    prose = (
        "Hand over all the work first, with its preparation inside the tasks, and collect the results afterwards. "
        "`diagnose run` on that script names the line."
    )
    advice = advise(view.engine, prose, remedy)
    return ENTRY.loss(view, lost, remedy, "Workers get too little to do", [_idle_sentence(view), cause], advice)


def _line_to_blame(view: View, stack: list[Place]) -> Place | None:
    """The line in the function that hands out the work, since that is where the work can be moved."""
    submitters = {(entry.place.file, entry.place.function) for entry in view.run.submissions if entry.place}
    lines = {(entry.place.file, entry.place.line) for entry in view.run.submissions if entry.place}
    own = (place for place in stack if place.user)
    # A generator expression is a function of its own, which the feeder runs.
    beside = [place for place in own if (place.file, place.function) in submitters or (place.file, place.line) in lines]
    return beside[-1] if beside else own_line(stack)


def _busy_driver(view: View, lost: Array, by_driver: Array) -> Finding:
    rate = by_driver / view.widths
    blamed: Totals[tuple[Place | None, str, str]] = Totals()
    inner: dict[Place | None, Totals[Place]] = {}
    own = list(own_samples(view))
    # A thread that waits for a lock while another works is held up by that work.
    at_work = view.sum(sample.when for _, sample in own if sample.state != "lock_wait")
    rate_at_lock = rate * (1 - ratio(at_work, view.widths))
    for thread, sample in own:
        weight = float(view.sum([sample.when]) @ (rate_at_lock if sample.state == "lock_wait" else rate))
        stack = view.stack(sample.stack)
        place = _line_to_blame(view, stack)
        blamed[place, "collector" if takes_results(thread) else thread.role, sample.state] += weight
        if line := own_line(stack):
            inner.setdefault(place, Totals())[line] += weight
    place, role, state = blamed.most_common(1)[0][0] if blamed else (None, "main", "compute")
    deepest = inner[place].most_common(1)[0][0] if place in inner else None
    if state == "io" and (slip := sleeping_driver(view, deepest, lost)):
        return ENTRY.loss(view, *slip)
    if role == "collector" and (slip := slow_callback(view, lost)):
        return ENTRY.loss(view, *slip)
    who = "The main process" if role == "main" else "One helper thread of the main process"
    within = f", mostly in `{deepest.function}` ({short(deepest)})" if deepest and deepest != place else ""
    # Its threads may work at the same time.
    alone = float(np.minimum(view.losses.driver.alone, view.widths) @ (rate > _IDLE_RATE))
    spent = f"{who} spent {seconds(alone)} {_DOING[state]} on its own{within}"
    if float(rate @ (view.widths * (view.lanes <= 0))) > _MOSTLY * by_driver.sum():
        unused = f"Only one of {counted(view.cores, 'core')} works during that time."
        evidence = [f"{spent}, while no worker was running.", unused]
    else:
        evidence = [f"{spent}, while the workers waited for it.", _idle_sentence(view)]
    remedy = Remedy("move-into-tasks", "driver-work", place)
    prose = (
        "Move this step into the tasks, so that it runs in parallel: hand each worker the raw input "
        "(a file name, an index, raw bytes) and let it do the step itself."
    )
    return ENTRY.loss(view, lost, remedy, "Workers are starved by the main process", evidence, prose)


def _narrow_work(view: View, lost: Array) -> Finding:
    narrow = view.shape.narrow
    middle = int(np.searchsorted(np.cumsum(narrow), narrow.sum() / 2))
    entry = view.submitted_before(float(view.edges[min(middle + 1, view.n)]))
    place = entry.place if entry else view.main_place
    lanes = counted(view.peak_lanes, "task")
    main = view.groups[0] if view.groups else None
    tasks = counted(main.count, f"`{main.name}` task") if main else "too few tasks"
    # Tasks that wait need no core, so every lane counts.
    is_chained = is_chain(view, view.peak_lanes if view.waits_more_than_computes else None)
    if entry and _sends_little_per_call(view, entry) and not is_chained:
        evidence = (
            f"This line ran {counted(entry.calls, 'time')}, and the job waited for each result before it sent more. "
            f"The workers could run {lanes} at once."
        )
        remedy = Remedy("submit-together", "rounds", place, api=entry.api)
        prose = "Hand over all the work first, and collect the results afterwards."
    elif is_chained and main and main.count >= _AMPLE_PER_LANE * view.peak_lanes:
        at_once = view.task_s / max(float(np.minimum(view.busy_lanes, view.widths).sum()), 1e-9)
        shape, pace = ("a chain", "one by one") if round(at_once) < 2 else ("chains", f"about {at_once:.0f} at a time")
        evidence = (
            f"The {tasks} form {shape}: each needs the result of an earlier one, so they run {pace} although "
            f"the workers could run {lanes} at once."
        )
        remedy = Remedy("break-chain", "rounds", place)
        prose = _AS_A_TREE
    else:
        evidence, remedy, prose = _too_few_ready(view, entry, place)
    title, advice = "Workers get too little to do at a time", advise(view.engine, prose, remedy)
    return ENTRY.loss(view, lost, remedy, title, [evidence, _idle_sentence(view)], advice)


def _too_few_ready(view: View, entry: Submission | None, place: Place | None) -> tuple[str, Remedy, str]:
    """The evidence, the remedy and its words."""
    pieces, what, work = PIECES_PER_LANE * view.peak_lanes, "Most of the work", "the work"
    group = next(iter(view.groups), None)
    if group and group.count >= pieces:
        group = _running_during(view, view.shape.narrow)
        if group.count < pieces:
            what, work = "One step", "that step"
    tasks = counted(group.count, f"`{group.name}` task") if group else "too few tasks"
    lanes = counted(view.peak_lanes, "task")
    evidence = f"{what} came as {tasks}, too few at a time to keep busy workers that can run {lanes} at once."
    if group and view.peak_lanes <= group.count <= pieces and (not entry or entry.calls in (1, group.count)):
        evidence = f"{what} came as only {tasks}. Workers that finish early find nothing left to take."
        if group.items >= max(pieces, 2 * group.count):
            chunk = max(group.items // (PIECES_PER_LANE * pieces), 1)
            prose = f"Each is a chunk of about {group.items // group.count:,} items. Send smaller chunks."
            return evidence, Remedy("smaller-chunks", "rounds", place, chunk), prose
    if group and group.count >= pieces:
        if group.name in group.depends_on:
            evidence = f"The {tasks} need each other's results, so too few were ready at a time."
            return evidence, Remedy("break-chain", "rounds", place), _AS_A_TREE
        calls = entry.calls if entry else 1
        work = "the work of each call" if calls > 1 else work
        pieces = max(pieces, 2 * group.count // max(calls, 1))
    how = " (smaller chunks, or more partitions)" if view.engine.has_graph else ""
    prose = f"Cut {work} into at least {counted(pieces, 'piece')}{how}, and submit them together."
    return evidence, Remedy("more-pieces", "rounds", place, pieces), prose


def _running_during(view: View, lost: Array) -> TaskGroup:
    by_group = Totals.of((index, float(view.during(tasks) @ lost)) for index, tasks in view.tasks_by_group.items())
    return view.run.groups[by_group.most_common(1)[0][0]] if by_group else view.groups[0]


def _sends_little_per_call(view: View, entry: Submission) -> bool:
    return (
        entry.calls >= _CALLS_OF_A_LOOP
        and (entry.tasks or entry.calls) < entry.calls * _AMPLE_PER_LANE * view.peak_lanes
    )
