"""Nothing moves: who waits for what."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.attribution.blocked import Blocked, blocked_threads
from diagnose.analyzers.attribution.deaths import CTRL_C_STATUS
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.failures._deadlocks import awaits_import, known_deadlock
from diagnose.analyzers.findings.failures._lost_threads import is_stalled_fork, owner_of_lost_threads, without_fork
from diagnose.analyzers.findings.failures._own_copies import unshared_flag
from diagnose.analyzers.findings.failures._stuck import STILL_S, Stuck, last_line
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import State, Thread, Worker
from diagnose.recording.place import Place

_STARTING_CORES = 0.3  # A start that uses less is blocked, not importing.
_MOVING_CORES = 0.05  # Polling and timers use less.
_LONGEST_TASKS = 5  # A read is stuck only once it far outlasts every task that finished.
_MOST_WAITS, _MOST_THREADS = 6, 3  # More would push the fix off the screen.


def _tell_story(view: View, hang: Finding, ranked: list[Finding]) -> None:
    for death in ranked:
        if death.id == "worker-death" and death.is_alarm:
            death.chain = ["a worker died", "its result never came", "the job waits for it forever"]
            hang.advice, hang.remedy = "Prevent the death.", death.remedy
            if not view.only_sends_messages:
                hang.advice = view.engine.say("hang-after-death", hang.advice)


ENTRY = Entry(
    id="hang",
    order=15,
    gist="nothing moves",
    meaning="Everyone waits for someone else: for a lock that is never released, a stop signal that is never sent, or "
    "a process that cannot end because its results are unread.",
    recognised="For seconds no task has finished and nothing has computed, and every thread is blocked on a lock, a "
    "queue or a peer. A sleep alone is no hang. It is reported while the job still runs. Named as such: a missing stop "
    "signal, a barrier that too few reach, a full queue or pipe that nobody reads, a flag or a queue of threads that "
    "another process was meant to see, a program whose output nobody reads, a result that cannot be unpickled, "
    "a missed signal, a failed task or callback, tasks that no worker fits, workers that outlast the script, "
    "and a fork during an import or after a library has started its threads.",
    fix="Take locks in one order. Give waits a timeout.",
    kind="failure",
    precedence=4,
    effects=("starvation", "straggler", "lock-contention", "io-bound", "communication-overhead"),
    hides_larger_effects=True,
    stops_job=True,
    tell_story=_tell_story,
)

STILL_IN_IO_S = 10.0  # A slow server may yet answer.
_CALL_TIMEOUT_S, _WAIT_TIMEOUT_S = 30, 60  # Generous, so that only a real hang reaches them.
_LATE_SHARE, _LATE_S = 0.25, 2.5  # Records lag, so a thread that was heard this near the end still lives.
_WAITS: dict[State | None, str] = {
    "lock_wait": "for a lock",
    "queue_wait": "for a queue, a result or another process",
    "io": "on disk, network or sleep",
    "transfer": "to send or receive",
    "startup": "for workers to start or stop",
}
_FOR_AN_IMPORT = "for a module that another thread had begun to import"


def _still_since(view: View) -> float:
    """When the job last computed or finished a task."""
    owners: list[Worker | Thread] = [*view.run.workers, *view.drivers]
    working = view.state_of(owners, "compute", "cpu_wait", "serialize", "gil_wait")
    working += view.sum(p.cpu for p in view.run.processes if p.role == "other")
    working += view.sum([view.run.processes[t.process].cpu for t in view.drivers]) * (not view.run.workers)
    working += view.state_of(owners, "startup") * (view.cpu > _STARTING_CORES * view.widths)
    moving = (working > _MOVING_CORES * view.widths) | (view.sum(group.finished for group in view.run.groups) > 0)
    return float(view.edges[np.flatnonzero(moving)[-1] + 1]) if moving.any() else 0.0


def find(view: View) -> Iterator[Finding]:
    run = view.run
    since = _still_since(view)
    still_s = view.wall_s - since
    if (run.job.ended_by == "exit" and run.job.exit_code != CTRL_C_STATUS) or still_s < STILL_S:
        return
    late = view.wall_s - max(_LATE_SHARE * still_s, _LATE_S)
    in_task = {task.worker for task in run.tasks if not task.finished}
    alive = [(index, worker) for index, worker in enumerate(run.workers) if worker.end >= late and worker.last_state]
    stuck = [worker for index, worker in alive if index in in_task or worker.last_state != "queue_wait"]
    drivers = [thread for thread in view.drivers if thread.end >= late and thread.last_state in _WAITS]
    helpers = [thread for thread in run.threads if thread.role == "other" and thread.end >= late]
    left = Stuck([worker for _, worker in alive], drivers, [each for each in helpers if last_line(view, each)], late)
    if not (_is_stuck(view, stuck, drivers, still_s) or unshared_flag(view, left)):
        return
    waits: defaultdict[tuple[str, Place | None], list[str]] = defaultdict(list)
    owners: list[Worker | Thread] = [*stuck, *drivers]
    for owner in owners:
        name = owner.name if isinstance(owner, Worker) else "The main process"
        waits[_wait_of(view, owner), last_line(view, owner)].append(name)
    evidence = [f"Nothing has moved for {seconds(still_s)}."]
    blocked = blocked_threads(view, since)[:_MOST_THREADS]
    evidence += [f"{each.who} is stuck in `{each.place.function}`{_at(view, each.place)}." for each in blocked]
    for (what, place), names in list(waits.items())[:_MOST_WAITS]:
        who = f"{names[0]} waits" if len(names) == 1 else f"{counted(len(names), 'worker')} wait"
        evidence.append(f"{who} {what}{_at(view, place)}.")
    if len(alive) > len(stuck):
        evidence.append(f"{counted(len(alive) - len(stuck), 'worker')} had no task.")
    locks_first = sorted(waits, key=lambda wait: wait[0] not in (_WAITS["lock_wait"], _FOR_AN_IMPORT))
    place = next((place for _, place in locks_first if place), None)
    known = known_deadlock(view, left)
    remedy, advice = known or _fix(view, stuck, drivers, place)
    if blocked and blocked[0].serves_all:
        remedy, advice = _free_service(blocked[0], place)
    place = remedy.place or place
    finding = Finding(ENTRY.id, "The job is stuck", evidence, advice, "critical", place, lost_s=still_s, remedy=remedy)
    finding.spans = [(since, view.wall_s)]
    yield finding


def _wait_of(view: View, owner: Worker | Thread) -> str:
    if awaits_import(view, owner):
        return _FOR_AN_IMPORT
    if holder := owner_of_lost_threads(view, owner):
        return f"for the threads of {holder}"
    return _WAITS[owner.last_state]


def _at(view: View, place: Place | None) -> str:
    if not place:
        return ""
    line = view.source(place)
    return f" at {short(place)}" + (f" (`{line}`)" if line else "")


def _free_service(service: Blocked, waiting: Place | None) -> tuple[Remedy, str]:
    function = service.place.function
    why = f"{service.who} does one thing at a time, so the whole job waits until `{function}` returns."
    if service.place.user:
        remedy = Remedy("unblock-service", None, service.place, subject=function)
        return remedy, f"{why} Never let it wait there for a lock, a queue or a task: do that in a thread of your own."
    advice = f"{why} That is a library's code: try its newest release, and report the line above to its makers."
    return Remedy("report-to-library", None, waiting), advice


def _is_stuck(view: View, workers: list[Worker], drivers: list[Thread], still_s: float) -> bool:
    """Sleep ends by itself, and so may a slow read; a wait for a lock or a queue ends only if someone else moves."""
    longest = max((group.max_s for group in view.groups), default=0.0)
    for owner in workers or drivers:
        if owner.last_state not in _WAITS:
            return False
        if owner.last_state == "io":
            line = view.source(last_line(view, owner))
            if not line and view.run.job.mode == "attach":  # With no source at hand, it may be a sleep.
                return False
            if "sleep" in line or "input(" in line or still_s < max(STILL_IN_IO_S, _LONGEST_TASKS * longest):
                return False
    # A driver that waits for a cluster that we cannot see may be waiting for good work.
    is_alone = not view.submissions or (view.only_sends_messages and len(view.run.processes) == 1)
    return bool(workers or (drivers and (view.run.workers or is_alone)))


def _fix(view: View, workers: list[Worker], drivers: list[Thread], place: Place | None) -> tuple[Remedy, str]:
    states = {worker.last_state for worker in workers}
    joining = any(".join(" in view.source(last_line(view, thread)) for thread in drivers)
    if "lock_wait" in states or (not workers and any(thread.last_state == "lock_wait" for thread in drivers)):
        return Remedy("order-locks", None, place), (
            "Take locks in the same order everywhere, and release them with `with`. A lock that is held while the "
            f"process forks stays locked in the child: there, {view.engine.say('avoid-fork', 'do not fork')}."
        )
    if forked := next((each for each in workers if is_stalled_fork(view, each)), None):
        return Remedy("avoid-fork", None, place), (
            "The call is stuck inside compiled code. If it waits for a server, give it a timeout. Else it may wait for "
            f"a thread or a connection that only the main process has. {without_fork(view, forked)}"
        )
    if "io" in states:
        remedy = Remedy("time-out-call", None, place, _CALL_TIMEOUT_S)
        prose = "Give the call a timeout, so that a peer that never answers becomes an error."
        return remedy, advise(view.engine, prose, remedy, "urlopen(url, timeout={value})")
    if joining:
        return Remedy("drain-before-join", None, place), (
            "Empty the result queue before you `join`: a process cannot end while its results are unread. "
            "Send each worker a stop signal of its own, and call `task_done` for every item."
        )
    remedy = Remedy("time-out-wait", None, place, _WAIT_TIMEOUT_S)
    prose = (
        "Each waits for something that nobody will send. Check that every consumer gets its stop signal, and that no "
        "task waits for another task of the same pool."
    )
    return remedy, advise(view.engine, prose, remedy, "queue.get(timeout={value})   # turns the wait into an error")
