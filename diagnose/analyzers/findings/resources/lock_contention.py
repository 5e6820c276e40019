"""Workers wait for one of the job's locks."""

from collections.abc import Iterator

from diagnose.analyzers.advice.locks import lock_makers
from diagnose.analyzers.attribution.locks import awaited, is_inner_lock, under_lock
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import waits_to_borrow
from diagnose.analyzers.source import Call, statement_at
from diagnose.analyzers.timeline.own_threads import only_keep_time
from diagnose.analyzers.timeline.stacks import hottest_line, seconds_by_line, short
from diagnose.analyzers.words import percent, seconds
from diagnose.recording.place import Place

ENTRY = Entry(
    id="lock-contention",
    order=8,
    gist="workers queue up for one of the job's locks",
    meaning="Only one worker at a time can be inside a lock. If the slow part of a task is in there, the job runs as "
    "if it had one worker.",
    recognised="Workers are blocked where they acquire a lock or semaphore, or wait for an event or at a barrier, "
    "or for a connection that tasks borrow from a queue, or for a library's own lock (in compiled code, on Linux). "
    "Samples inside a guarded block show what the holder does.",
    fix="Compute first, and hold the lock only for the shared step; or return results and combine them once.",
    needs=("lock_wait",),
    per_stage=True,
)

_NOT_LOCKS = {
    "barrier": (
        "Workers wait for each other at a barrier",
        "the slowest of them to arrive",
        "Each round lasts as long as its slowest worker. Give all workers about the same work in each round. Or, if a "
        "round does not need the others' results, do several rounds between two waits.",
    ),
    "signal": (
        "Workers wait for a signal",
        "other code to set an event or notify a condition",
        "The time is lost in the code that gives the signal. Give it as soon as the first work is ready, or let the "
        "workers do the steps that do not need it before this line.",
    ),
}


def find(view: View) -> Iterator[Finding]:
    if slip := waits_to_borrow(view):
        yield ENTRY.loss(view, *slip)
        return
    waited = view.total("lock_wait")
    if not waited or not view.run.workers or only_keep_time(view):
        return
    place = hottest_line(view, "lock_wait")
    share = percent(waited / view.total("lock_wait", "compute", "io"))
    spent = f"Workers spent {seconds(waited)}, {share} of their time in tasks, waiting at this line"
    if is_inner_lock(view):
        evidence = [f"{spent} for a lock inside the library that it calls, which lets in one thread at a time."]
        prose = "Give each task an object of its own to make this call on. If one lock serves them all, use processes."
        remedy = Remedy("unshare-object", "lock", place)
        yield ENTRY.loss(view, view.losses.series("lock"), remedy, "Threads queue up inside a library", evidence, prose)
        return
    if place and (kind := awaited(view, place)) != "lock":
        title, what, advice = _NOT_LOCKS[kind]
        evidence = [f"{spent} for {what}."]
        if kind == "signal":
            evidence += _in_main_process(view, waited / view.peak_lanes)
        remedy = Remedy(f"shorten-{kind}-wait", "lock", place)
        yield ENTRY.loss(view, view.losses.series("lock"), remedy, title, evidence, advice)
        return
    if semaphore := _semaphore(view, place):
        made, slots = semaphore
        evidence = [f"{spent} for a semaphore, which lets {slots} of the {view.peak_lanes} workers through at a time."]
        advice = (
            f"If what it guards can take more at once, raise the limit. If not, {slots} workers are enough.\n"
            + made.with_keyword("value", view.peak_lanes, 0)
        )
        remedy = Remedy("raise-limit", "lock", place, view.peak_lanes)
        yield ENTRY.loss(view, view.losses.series("lock"), remedy, "Workers queue up at a semaphore", evidence, advice)
        return
    evidence = [f"{spent} for a lock that only one of them can hold."]
    if held := place and under_lock(view, place):
        (line, state), held_s = held.most_common(1)[0]
        evidence.append(_holders_time(view, line, state, held_s, is_taking=line == place))
    remedy = Remedy("shorten-lock", "lock", place)
    prose = (
        "Do the slow part before you take the lock, and hold it only for the shared step. "
        "Better still, return results and let the main process combine them."
    )
    advice = advise(view.engine, prose, remedy, "value = slow_step(item)\nwith lock: shared_step(value)")
    yield ENTRY.loss(view, view.losses.series("lock"), remedy, "Workers queue up for a lock", evidence, advice)


def _holders_time(view: View, line: Place, state: str, held_s: float, is_taking: bool) -> str:
    statement = statement_at(view.run, line)
    body = getattr(statement.node, "body", []) if statement else []
    if is_taking and all(each.lineno > line.line for each in body):
        return f"It is held only briefly, but handing it from one to the next took {seconds(held_s)}."
    doing = "waiting on disk, network or sleep" if state == "io" else "computing"
    return f"Whoever holds it spends {seconds(held_s)} {doing} at {short(line)} (`{view.source(line)}`)."


def _semaphore(view: View, place: Place | None) -> tuple[Call, int] | None:
    """The call that made it, and its limit. With a limit of one it is a lock."""
    taking = statement_at(view.run, place)
    if not taking:
        return None
    for made, call in lock_makers(taking, "Semaphore", "BoundedSemaphore"):
        slots = made.constant(call.argument("value", 0))
        if type(slots) is int and 1 < slots < view.peak_lanes:
            return call, slots
    return None


def _in_main_process(view: View, waited_s: float) -> list[str]:
    """The line that is likely to hold the signal back."""
    busiest = seconds_by_line(view, view.drivers, "compute", "io").most_common(1)
    return [
        f"The main process spends {seconds(spent)} at {short(line)} (`{view.source(line)}`)."
        for line, spent in busiest
        if spent > waited_s / 2
    ]
