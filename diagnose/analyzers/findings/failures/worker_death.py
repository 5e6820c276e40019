"""A worker was killed or restarted, and work was lost with it."""

import signal
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.attribution.deaths import Death, deaths
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import FEWEST_POINTS, Finding
from diagnose.analyzers.engines import profile_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.failures._exits import (
    Exit,
    exit_in_task,
    failed_starts,
    failing_initializer,
    missing_guard,
)
from diagnose.analyzers.findings.failures._lost_threads import is_ended_by_numba, without_fork
from diagnose.analyzers.findings.resources.memory_pressure import memory_curve, spilling
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Event, Worker

ENTRY = Entry(
    id="worker-death",
    order=11,
    gist="a worker was killed or crashed, and work was lost",
    meaning="A cluster, the system or a batch scheduler kills a worker that uses too much memory, and compiled code "
    "can crash. A cluster then does the lost work again; a pool may wait for the missing result forever.",
    recognised="A worker ended by a signal or an error status that its own pool did not ask for, or its cluster "
    "logged that it killed or lost one.",
    fix="Free what tasks keep, use smaller inputs, or ask for more memory. Crashes: `PYTHONFAULTHANDLER=1`.",
    kind="failure",
    precedence=3,
    effects=("repeated-work", "startup-overhead", "starvation", "straggler", "memory-pressure"),
    count="deaths",
)

_CRASHES = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE")
_FREE_MEMORY = (
    "If memory climbs from task to task, {task} keeps something (a global, a cache): free it. "
    "If one task needs this much, use smaller chunks or raise `memory_limit`."
)
_FROM_OUTSIDE = (
    "Something outside Python ended it: usually the system or a batch scheduler, for using too much memory or time. "
    "Look in `dmesg` or the batch job's log, then ask for more, or let {task} hold less."
)

_WORTH_TELLING_S = 0.01  # Less is a task that had only just begun.
_FULL_OF_RESULTS = 0.2  # Of the limit, on disk. A leak also pushes results out, but there are few of them.


def find(view: View) -> Iterator[Finding]:
    if (failed := failed_starts(view)) and (unguarded := missing_guard(view, failed)):
        yield _at_the_start(view, len(failed), unguarded)
        return
    all_deaths = deaths(view)
    if not all_deaths:
        return
    first = next((death for death in all_deaths if not death.history), all_deaths[0])
    worker = view.run.workers[first.worker] if first.worker is not None else None
    dead = {death.worker for death in all_deaths}
    cut_short = [task for task in view.run.tasks if not task.finished and task.worker in dead]
    running = next((view.run.groups[task.group] for task in cut_short if task.worker == first.worker), None)
    how, action, advice = _explain(view, first, worker)
    advice = advice.replace("{task}", f"`{running.name}`" if running else "the task")
    when = f"{seconds(-first.time)} before the watch began" if first.time < 0 else f"after {seconds(first.time)}"
    if running:
        when += f", while it ran `{running.name}`"
    evidence = [f"{worker.name if worker else 'A worker'} {how}, {when}."]
    title = "A worker died"
    if len(all_deaths) > 1:
        title = "Workers keep dying"
        evidence.append(f"In all, workers died {counted(len(all_deaths), 'time')}.")
    wasted = sum(task.end - task.start for task in cut_short)
    results = sum(death.lost_results for death in all_deaths)
    if wasted > _WORTH_TELLING_S:
        also = f", and {counted(results, 'finished result')} had to be computed again" if results else ""
        evidence.append(f"{seconds(wasted)} of work in progress was lost{also}.")
    elif results:
        evidence.append(f"{counted(results, 'finished result')} had to be computed again.")
    restarts = sum(w.ledger.totals.get("startup", 0.0) for w in view.run.workers if w.start >= first.time)
    place = running.place if running else view.main_place
    if worker and running and not first.memory_kill and _signal_name(first.exit_code or 0) in _CRASHES:
        # Where a process crashes is to blame; where it stands when it is killed is chance.
        place = own_line(view.stack(worker.last_stack)) or place
    if (first.exit_code or 0) > 0 and (slip := exit_in_task(view, running) or failing_initializer(view)):
        action, place, advice = slip
    remedy = Remedy(action, None, place) if action else None
    if first.memory_kill and worker and (pressure := _too_many_results(view, worker)):
        evidence.append("Its memory was full of results that the job holds: more of them were already on disk.")
        advice, place = pressure.advice, pressure.place
        remedy = pressure.remedy and replace(pressure.remedy, removes=None)
    curves = [memory_curve(view, worker)] if worker else []
    yield Finding(
        ENTRY.id,
        title,
        evidence,
        advice,
        severity="note" if first.history else "critical",
        place=place,
        lost_s=(wasted + results * view.mean_task_s + restarts) / view.parallelism,
        curves=[curve for curve in curves if len(curve.values) >= FEWEST_POINTS],
        spans=[(task.start, task.end) for task in cut_short],
        workers=sorted(index for index in dead if index is not None),
        remedy=remedy,
    )


def _at_the_start(view: View, count: int, cause: Exit) -> Finding:
    evidence = [f"{counted(count, 'worker')} exited with an error before asking for work."]
    remedy = Remedy(cause.action, None, cause.place)
    title = "Workers die as they start"
    return Finding(ENTRY.id, title, evidence, cause.advice, "critical", cause.place, lost_s=view.wall_s, remedy=remedy)


def _too_many_results(view: View, worker: Worker) -> Finding | None:
    on_disk = view.levels(view.sum([worker.gauges.get("spilled_bytes")]))
    limit = worker.memory_limit_bytes
    return spilling(view) if limit and on_disk.max() > _FULL_OF_RESULTS * limit else None


def _signal_name(code: int) -> str:
    return signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"


def _explain(view: View, death: Death, worker: Worker | None) -> tuple[str, str | None, str]:
    """How it died; the remedy's action, unless the cause must be found first; and the advice."""
    code = death.exit_code
    if death.memory_kill:
        return _outgrew_limit(view, death.memory_kill, worker), "free-memory", _FREE_MEMORY
    if code is None:
        return "vanished", "raise-job-limits", _FROM_OUTSIDE
    if code == 0:
        advice = "Look for a call to `os._exit` in {task}, or to `exit` in compiled code."
        return "exited without being asked to", "remove-exit", advice
    if code > 0:
        advice = "Look for its traceback in the job's output, or for a call to `exit` in {task}."
        return f"exited with status {code}", None, advice
    if _signal_name(code) in _CRASHES:
        advice = "This is a crash in compiled code. To see where, run with:\nexport PYTHONFAULTHANDLER=1"
        return f"crashed ({_signal_name(code)})", "enable-faulthandler", advice
    if worker and is_ended_by_numba(view, worker):
        why = "Numba ends a forked process that runs `parallel=True` code after the main process has."
        return f"was ended ({_signal_name(code)})", "avoid-fork", f"{why} {without_fork(view, worker)}"
    return f"was killed ({_signal_name(code)})", "raise-job-limits", _FROM_OUTSIDE


def _outgrew_limit(view: View, kill: Event, worker: Worker | None) -> str:
    engine = profile_of(worker.engine) if worker else view.engine
    how = f"was killed by {engine.say('name', 'its cluster')}"
    if isinstance(rss := kill.facts.get("rss_bytes"), int | float):
        how += f" at {size(rss)}"
    how += ", for outgrowing its memory limit"
    if worker and worker.memory_limit_bytes:
        how += f" of {size(worker.memory_limit_bytes)}"
    return how
