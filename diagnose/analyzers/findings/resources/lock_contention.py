"""Workers wait for one of the job's locks."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.locks import under_lock
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import hottest_line, short
from diagnose.analyzers.words import percent, seconds

ENTRY = Entry(
    id="lock-contention",
    order=8,
    gist="workers queue up for one of the job's locks",
    meaning="Only one worker at a time can be inside a lock. If the slow part of a task is in there, the job runs as "
    "if it had one worker.",
    recognised="Workers are blocked where they acquire a lock, semaphore or event. Samples inside the guarded block "
    "show what the holder does.",
    fix="Compute first, and hold the lock only for the shared step; or return results and combine them once.",
    needs=("lock_wait",),
    per_stage=True,
)


def find(view: View) -> Iterator[Finding]:
    waited = view.total("lock_wait")
    if not waited or not view.run.workers:
        return
    place = hottest_line(view, "lock_wait")
    working = view.total("lock_wait", "compute", "io")
    evidence = [
        f"Workers spent {seconds(waited)}, {percent(waited / working)} of their time in tasks, waiting at this line "
        "for a lock that only one of them can hold."
    ]
    if held := place and under_lock(view, place):
        (line, state), held_s = held.most_common(1)[0]
        doing = "waiting on disk, network or sleep" if state == "io" else "computing"
        evidence.append(f"Whoever holds it spends {seconds(held_s)} {doing} at {short(line)} (`{view.source(line)}`).")
    remedy = Remedy("shorten-lock", "lock", place)
    prose = (
        "Do the slow part before you take the lock, and hold it only for the shared step. "
        "Better still, return results and let the main process combine them."
    )
    advice = advise(view.engine, prose, remedy, "value = slow_step(item)\nwith lock: shared_step(value)")
    yield ENTRY.loss(view, view.losses.series("lock"), remedy, "Workers queue up for a lock", evidence, advice)
