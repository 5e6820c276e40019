"""The same results computed again."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise, profile_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.scheduling._same_draws import same_draws
from diagnose.analyzers.graphs.cause import Cause
from diagnose.analyzers.graphs.repeats.rereads import recomputed
from diagnose.analyzers.graphs.repeats.stored_chunks import split_stored_chunks
from diagnose.analyzers.graphs.repeats.whole_arguments import joined_for_each_call
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds

ENTRY = Entry(
    id="repeated-work",
    order=12,
    gist="the same results are computed again",
    meaning="A lazy collection is a recipe, not data. Each `compute()`, `len()` or conversion to NumPy runs the "
    "recipe from the start. A pool, too, keeps no results: it runs a function again for arguments it has seen.",
    recognised="A task with the same key runs more than once, or a later call makes the same partition of the "
    "same line again. Delayed calls that are made anew hide repeats. In a pool of processes, the key is a checksum "
    "of the function, its arguments and its result, where these are small, plain data. "
    "Tasks under 4 ms, and those that return nothing, have none. An array or a dataframe that is given to several "
    "delayed calls is built anew for each. Chunks that cut across those of a Zarr, NetCDF or HDF5 file read each "
    "stored chunk several times. Forked workers that draw from `np.random` without a seed of their own get a note.",
    on_any_machine=True,
    count="calls",
)


def find(view: View) -> Iterator[Finding]:
    if note := same_draws(view, ENTRY.id):
        yield note
    if split := split_stored_chunks(view):
        yield _of_graph(view, *split)
    if joined := joined_for_each_call(view):
        yield _of_graph(view, *joined)
        return
    again = view.repeats
    if not again:
        return
    by_group = Totals.of((repeat.task.group, repeat.total_s) for repeat in again)
    index, wasted = by_group.most_common(1)[0][0], sum(by_group.values())
    group, own = view.run.groups[index], [repeat for repeat in again if repeat.task.group == index]
    typical = own[len(own) // 2].task
    engine = profile_of(view.run.workers[typical.worker].engine)
    share = min(wasted / max(view.task_s, 1e-9), 1)
    count = round(sum(repeat.tasks for repeat in own))
    about = "About " if len(view.tasks_by_group[index]) < group.count else ""
    evidence = [
        f"{about}{count:,} of {counted(group.count, f'`{group.name}` task')} computed what an earlier task had "
        f"computed already. The repeats took {seconds(wasted)}, {percent(share)} of all task time.",
        engine.say("results-forgotten", "They had the same arguments, and gave the same results."),
    ]
    entry = view.submitted_before(typical.start)
    is_other_tasks = entry and entry.names and group.name not in entry.names and not engine.has_graph
    place = entry.place if entry and not is_other_tasks else group.place
    if engine.has_graph:
        remedy = Remedy("keep-results", "repeats", place)
        advice = advise(engine, "Keep the shared part in memory, or compute everything in one call.", remedy)
    else:
        remedy = Remedy("cache-results", "repeats", place, subject=group.name)
        advice = f"Keep the results of `{group.name}` in a dict in the main process, and hand out only what is new."
    # Each lane that ran a repeat was held for that long, however many ran beside it.
    lost = view.busy_lanes.clip(0, view.widths) * share
    finding = ENTRY.loss(view, lost, remedy, "The same results are computed again", evidence, advice)
    if cause := recomputed(view, again):
        if cause.is_unavoidable:
            return
        finding = _of_graph(view, cause, lost)
        finding.place = cause.place or finding.place
    finding.spans = view.spans(view.during(repeat.task for repeat in own))
    yield finding


def _of_graph(view: View, cause: Cause, lost: Array) -> Finding:
    return ENTRY.loss(view, lost, cause.fix.remedy, cause.title, cause.evidence, cause.fix.advice)
