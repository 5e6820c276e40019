"""Pools made again and again, and slow work at the start of each new process."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.advice.handout import start_above, start_of
from diagnose.analyzers.attribution.startup import (
    MIN_GENERATIONS,
    needless_in_fork_server,
    needless_startup,
    repeated_imports,
    repeated_startup,
)
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.own_cost import starts_s
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.samples import saved_seconds
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Submission
from diagnose.recording.place import Place

ENTRY = Entry(
    id="startup-overhead",
    order=13,
    gist="time goes to starting workers",
    meaning="A new process must start Python and, unless it is forked, run the top of your script again. Once is the "
    "price of parallel work, and no finding. In a loop it can cost more than the work.",
    recognised="Many more workers are started than run at once, or new processes spend long on top-level code or on "
    "imports that their tasks do not use. Or a parallel call in a loop sets itself up each time.",
    needs=("probe",),
    count="pools",
)

_SLOW_START_S = 0.5  # Any new interpreter takes a few tenths of a second.
_MAINLY = 1.5  # A slow top level makes restarts costly too, so they must clearly cost more.
_MANY_GENERATIONS = 8  # With so many, reusing the workers also cures a slow top level.
_IMPORT_SHARE = 0.2  # Of a start. Less is not worth a sentence.
_OWN_SHARE = 0.15  # Of a start. A smaller part of ours is within the error of a saving.


def find(view: View) -> Iterator[Finding]:
    if not view.run.workers:
        return
    again, needless = repeated_startup(view), needless_startup(view)
    needless_s = sum(needless.values()) / view.peak_lanes
    if again.sum() > _MAINLY * needless_s or (
        again.any() and len(view.run.workers) > _MANY_GENERATIONS * view.peak_lanes
    ):
        yield _many_pools(view, again)
    elif needless:
        yield _slow_start(view, needless, needless_s)
    if not again.any() and (entry := max(view.submissions, key=lambda each: each.calls, default=None)):
        yield from _set_up_for_each_call(view, entry)


def _many_pools(view: View, lost: Array) -> Finding:
    workers = view.run.workers
    entry = max(view.pool_starts or view.submissions, key=lambda each: each.calls, default=None)
    lanes = sum(worker.threads for worker in workers)
    # Most of a fork's cost falls outside the worker's own life.
    each = max(view.total("startup"), float(lost.sum()) * view.parallelism) / lanes
    imports = repeated_imports(view)
    importing = saved_seconds(view, workers, imports)
    computing = (sample for worker in workers for sample in worker.samples if sample.state == "compute")
    work_s = view.total("compute") - sum(sample.seconds * imports.get(sample.stack, 0.0) for sample in computing)
    evidence = [
        f"The job started {counted(len(workers), 'worker')} to use {view.peak_lanes} at a time. Each took "
        f"{seconds(each)} to start and stop, and worked for {seconds(work_s / len(workers))}."
    ]
    if importing.sum() > _IMPORT_SHARE * each * lanes and (line := _slowest_import(view, imports)):
        evidence.append(f"Each also took {seconds(importing.sum() / len(workers))} to import anew, at {short(line)}.")
    own_s = starts_s(view.run) / lanes
    if own_s > _OWN_SHARE * each:
        evidence.append(f"About {seconds(own_s)} of each start is diagnose's own, so without it the saving is smaller.")
    stacks = tuple(imports.items())
    if entry and entry.calls >= MIN_GENERATIONS:
        start = None if entry.starts_workers else start_above(view, entry.place)
        if entry.starts_workers or not view.engine.has_graph:
            evidence.insert(0, f"This line starts new workers {counted(entry.calls, 'time')}.")
        place = start.statement.place if start else entry.place
        remedy = Remedy("reuse-workers", "restarts", place, api=entry.api, stacks=stacks)
        prose = "Start the workers once, before the loop, and use them for every round."
        advice = advise(view.engine, prose, remedy)
        if _is_in_task(view, entry):  # A pool cannot be sent to a task.
            remedy = replace(remedy, action="unnest-pools")
            advice = "This line runs in a task of another pool. Keep only the outer pool, and use a plain loop here."
    else:
        remedy = Remedy("keep-workers", "restarts", entry.place if entry else None, stacks=stacks)
        advice = view.engine.say("keep-workers", "Let workers live on: do not replace them after a few tasks.")
    lost = lost + importing / view.parallelism
    return ENTRY.loss(view, lost, remedy, "Workers are started again and again", evidence, advice)


def _set_up_for_each_call(view: View, entry: Submission) -> Iterator[Finding]:
    """The workers stay, but each call makes and clears away what they share, such as a folder of large arrays."""
    start = start_of(view, entry.place)
    if entry.calls < _MANY_GENERATIONS or not (start and start.statement.place == entry.place):
        return
    samples = (each for thread in view.drivers for each in thread.samples if each.state == "startup")
    here = (each.when for each in samples if own_line(view.stack(each.stack)) == entry.place)
    after_first = view.within([(min(entry.times[1:], default=view.wall_s), view.wall_s)])
    lost = np.minimum(view.sum(here), view.losses.series("startup")) * after_first
    evidence = (
        f"This line ran {counted(entry.calls, 'time')}. Each time, `{start.call.name}` took "
        f"{seconds(float(lost.sum()) / entry.calls)} to set itself up and to clear away, while the workers waited."
    )
    remedy = Remedy("reuse-workers", "restarts", entry.place, api=entry.api, saves_s=float(lost.sum()))
    advice = advise(view.engine, "Set it up once, before the loop, and use it for every round.", remedy)
    if lost.any():
        yield ENTRY.loss(view, lost, remedy, "The parallel call is set up again and again", [evidence], advice)


def _is_in_task(view: View, start: Submission) -> bool:
    """Not in a loop there: that may be all that the one task does."""
    statement = statement_at(view.run, start.place)
    return view.run.processes[start.process].role == "worker" and not (statement and statement.loops)


def _slowest_import(view: View, imports: dict[int, float]) -> Place | None:
    samples = (sample for worker in view.run.workers for sample in worker.samples if sample.stack in imports)
    lines = Totals.of((own_line(view.stack(sample.stack)), sample.seconds) for sample in samples)
    return lines.most_common(1)[0][0]


def _slow_start(view: View, needless: Totals[Place], lost_s: float) -> Finding:
    place, spent = needless.most_common(1)[0]
    starting = view.states["startup"]
    if in_server := needless_in_fork_server(view).get(place):
        starting = starting + view.state_of(view.threads_in("helper"), "startup")
        evidence = (
            f"The fork server runs the top of your script again, and this line takes it {seconds(in_server)} "
            "before any worker can start."
        )
    else:
        evidence = (
            f"Each new process runs the top of your script again, and this line takes it "
            f"{seconds(spent / len(view.run.workers))} before it can work."
        )
    remedy = Remedy("guard-top-level", "slow-start", place)
    prose = "If the tasks do not need it, move it below the guard, which only the main process runs."
    advice = advise(view.engine, prose, remedy, 'if __name__ == "__main__":')
    title, minor = "Each worker is slow to start", lost_s <= _SLOW_START_S
    finding = ENTRY.loss(view, starting, remedy, title, [evidence], advice, minor)
    finding.lost_s = lost_s  # The rest of the start is needed.
    return finding
