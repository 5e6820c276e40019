"""A worker was killed or restarted, and work was lost with it."""

import signal
from collections.abc import Iterator
from dataclasses import dataclass

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.resources.memory_pressure import memory_curve
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Event

_CRASHES = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE")
_FROM_OUTSIDE = (
    "Something outside Python ended it: usually the system or a batch scheduler, for using too much memory or time. "
    "Look in `dmesg` or the batch job's log, then ask for more, or let each task hold less."
)


@dataclass(frozen=True)
class Death:
    worker: int | None
    time: float
    how: str
    advice: str
    of_memory: bool = False
    lost_results: int = 0
    history: bool = False


def _by_exit_code(code: int) -> tuple[str, str]:
    if code == 0:
        return (
            "exited without being asked to",
            "Look for a call to `os._exit` in the task, or to `exit` in compiled code.",
        )
    if code > 0:
        return (
            f"exited with status {code}",
            "Look for its traceback in the job's output, or for a call to `exit` in the task.",
        )
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    if name in _CRASHES:
        advice = "This is a crash in compiled code. To see where, run with:\nexport PYTHONFAULTHANDLER=1"
        return f"crashed ({name})", advice
    return f"was killed ({name})", _FROM_OUTSIDE


def _by_nanny(view: View, event: Event) -> tuple[str, str]:
    limit = view.run.workers[event.worker].memory_limit_bytes if event.worker is not None else None
    rss = event.facts.get("rss_bytes")
    used = f" at {size(rss)}" if isinstance(rss, int | float) else ""
    how = f"was killed by Dask{used}, for outgrowing its memory limit" + (f" of {size(limit)}" if limit else "")
    return how, (
        "If memory climbs from task to task, the tasks keep something (a global, a cache): free it. "
        "If one task needs this much, use smaller chunks or raise `memory_limit`."
    )


@dataclass
class _Departure:
    """All that was recorded of one worker's end."""

    worker: int | None
    time: float
    exit_code: int | None = None
    """Set if its parent saw it end badly, and had not asked it to end."""
    memory_kill: Event | None = None
    removal: Event | None = None
    """The Dask scheduler's account."""

    @property
    def lost_results(self) -> int:
        count = self.removal.facts.get("lost_results") if self.removal else None
        return count if isinstance(count, int) else 0


def deaths(view: View) -> list[Death]:
    """The workers that died, earliest first. Findings, gates and timelines all go by this list."""
    found = (_death_in(view, departure) for departure in _departures(view))
    return sorted((death for death in found if death), key=lambda death: death.time)


def _departures(view: View) -> Iterator[_Departure]:
    run = view.run
    known: dict[object, _Departure] = {}
    for index, worker in enumerate(run.workers):
        process = run.processes[worker.process]
        ended_badly = process.exit_code not in (None, 0, -signal.SIGINT) or process.exited_abruptly
        if ended_badly and not worker.is_thread:
            known[worker.address or index] = _Departure(index, worker.end, process.exit_code)
    for event in run.events:
        if event.kind in ("memory-kill", "worker-lost"):
            key = event.facts.get("address") or event.worker
            departure = known.setdefault(key, _Departure(event.worker, event.time))
            if event.kind == "memory-kill":
                departure.memory_kill = event
            else:
                departure.removal = event
    yield from known.values()


def _death_in(view: View, departure: _Departure) -> Death | None:
    """A worker died if it ended badly, and neither the job nor its user had asked it to end."""
    worker, time, results = departure.worker, departure.time, departure.lost_results
    kill, removal = departure.memory_kill, departure.removal
    if kill:
        return Death(worker, kill.time, *_by_nanny(view, kill), True, results, kill.history)
    if _ended_with_job(view, time) or (removal and removal.facts.get("expected")):
        return None
    if departure.exit_code is not None:
        return Death(worker, time, *_by_exit_code(departure.exit_code), False, results)
    if removal and _took_work_along(view, removal) and not _cluster_was_closing(view, removal):
        return Death(worker, time, "vanished", _FROM_OUTSIDE, False, results, removal.history)
    return None


def _ended_with_job(view: View, time: float) -> bool:
    """Ctrl-C and a timeout reach the workers a moment before the driver ends."""
    job = view.run.job
    was_stopped = job.ended_by in ("timeout", "signal") or job.exit_code == 130
    return time >= view.wall_s - (1.0 if was_stopped else 0.0)


def _took_work_along(view: View, removal: Event) -> bool:
    if removal.facts.get("assigned_tasks"):
        return True
    # An idle worker that closes in good order always holds some results.
    if removal.facts.get("closed_cleanly"):
        return False
    # So does one whose parent would have seen a bad exit.
    if removal.worker is not None and view.run.processes[view.run.workers[removal.worker].process].start_method:
        return False
    return bool(removal.facts.get("lost_results"))


def _cluster_was_closing(view: View, removal: Event) -> bool:
    """For clusters that do not say which workers they dismiss: the driver was busy starting or stopping workers."""
    if removal.time < 0:
        return False
    return float(view.between(view.losses.driver.startup, removal.time - 0.1, removal.time + 0.1)) > 0.08


def find(view: View) -> list[Finding]:
    all_deaths = deaths(view)
    if not all_deaths:
        return []
    first = next((death for death in all_deaths if not death.history), all_deaths[0])
    worker = view.run.workers[first.worker] if first.worker is not None else None
    dead = {death.worker for death in all_deaths}
    cut_short = [task for task in view.run.tasks if not task.finished and task.worker in dead]
    running = next((view.run.groups[task.group] for task in cut_short if task.worker == first.worker), None)
    when = f"{seconds(-first.time)} before the watch began" if first.time < 0 else f"after {seconds(first.time)}"
    evidence = [
        f"{worker.name if worker else 'A worker'} {first.how}, {when}"
        + (f", while it ran `{running.name}`." if running else ".")
    ]
    if len(all_deaths) > 1:
        evidence.append(f"In all, workers died {counted(len(all_deaths), 'time')}.")
    wasted, results = sum(task.end - task.start for task in cut_short), sum(d.lost_results for d in all_deaths)
    if wasted > 0.01 or results:
        also = f", and {counted(results, 'finished result')} had to be computed again" if results else ""
        evidence.append(f"{seconds(wasted)} of work in progress was lost{also}.")
    restarts = sum(w.ledger.totals.get("startup", 0.0) for w in view.run.workers if w.start >= first.time)
    # Where a process crashes is to blame; where it stands when it is killed is chance.
    place = own_line(view.stack(worker.last_stack)) if worker and running and "crashed" in first.how else None
    return [
        Finding(
            "worker-death",
            "A worker died" if len(all_deaths) == 1 else "Workers keep dying",
            evidence,
            first.advice,
            severity="note" if first.history else "critical",
            place=place or next((group.place for group in (running, *view.groups) if group), None),
            lost_s=(wasted + results * view.mean_task_s + restarts) / view.parallelism,
            curves=[curve for curve in ([memory_curve(view, worker)] if worker else []) if len(curve.values) > 2],
            spans=[(task.start, task.end) for task in cut_short],
            workers=sorted(index for index in dead if index is not None),
        )
    ]
