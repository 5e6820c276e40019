"""How the job would run on other numbers of workers, and whether it should have another number."""

from diagnose.analyzers.advice.handout import is_run_by_library, with_layout
from diagnose.analyzers.attribution.pipelines.programs import busy_program
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Sizing, WhatIf
from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.replay.simulate import Limit
from diagnose.analyzers.replay.staged import JobReplay
from diagnose.analyzers.words import counted
from diagnose.recording.model import Worker

WORTHWHILE_GAIN = 0.15
"""More workers must save this share of the time."""
MAX_WORKERS = 4096
_ALWAYS_SHOWN = 8  # Workers: about what a laptop has.
_SPARE_WORKERS = 2  # One worker too many is not worth a change.
_BUSY_SHARE = 0.7  # A job that uses less of the cores it has is not short of cores.
_GIL_SHARE = 0.2  # Threads that would wait longer than this for the GIL belong in separate processes.
_LEAST_GIL_SHARE = 0.02  # Less cannot be told from none.
_MOST_THREADS = 16  # Per process. Beyond that, even brief uses of the GIL add up.
_LIMIT_WORDS: dict[Limit, str] = {
    "serial": "the part that is not parallel (start-up, and the main process's own work)",
    "work": "the work itself",
    "critical-path": "the longest task, or tasks that wait for each other",
    "driver": "the main process, which hands out the tasks",
    "lock": "a lock",
    "gil": "the GIL",
    "manager": "the Manager, which answers one call at a time",
}


def what_if(view: View, replay: JobReplay, needs_other_fix: bool) -> tuple[list[WhatIf], Sizing | None]:
    """`needs_other_fix`: the job has a fault, so its size is not the issue."""
    # With pools inside tasks, no one number says how many workers there are. A program's limit is not replayed.
    if not replay.trusted or view.nesting or busy_program(view):
        return [], None
    curve = _curve(replay, view.peak_lanes)
    return curve, None if needs_other_fix else _sizing(view, replay, curve)


def _curve(replay: JobReplay, lanes: int) -> list[WhatIf]:
    """Wall times at 1, 2, 4, ... workers, until doubling has stopped paying."""
    curve = [WhatIf(workers, replay.predict([], workers).wall_s) for workers in (1, 2)]
    while curve[-1].workers < MAX_WORKERS:
        if curve[-1].workers >= max(_ALWAYS_SHOWN, 2 * lanes) and not _gains(curve[-2].wall_s, curve[-1].wall_s):
            break
        workers = 2 * curve[-1].workers
        curve.append(WhatIf(workers, replay.predict([], workers).wall_s))
    return curve


def _gains(before_s: float, after_s: float) -> bool:
    return after_s < (1 - WORTHWHILE_GAIN) * before_s


def _sizing(view: View, replay: JobReplay, curve: list[WhatIf]) -> Sizing | None:
    """None if the job has about as many workers as it can use, or if a finding of its own tells how many it needs."""
    if _mostly_waits(view) or _gil_share(view) > _GIL_SHARE:
        return None
    best_s = min(point.wall_s for point in curve)
    enough = next(point.workers for point in curve if not _gains(point.wall_s, best_s))
    lanes = view.peak_lanes
    if lanes - _SPARE_WORKERS < enough <= lanes:
        return None
    limits = replay.predict([], 2 * enough).limits
    limit = _LIMIT_WORDS[max(limits, key=lambda name: limits[name] * (name != "work"))]
    cores = counted(view.cores, "core")
    if enough < lanes:
        return Sizing(enough, limit, f"The job has {lanes}: fewer would be about as fast.", _code(view, enough))
    if enough <= view.cores:
        return Sizing(enough, limit, f"The job has only {lanes}.", _code(view, enough))
    if _is_on_batch_system(view):
        return Sizing(enough, limit, f"They need a core each, and this run had {cores}.", _code(view, enough))
    fitting = int(view.cores)
    if fitting > lanes and _gains(view.wall_s, replay.predict([], fitting).wall_s):
        return Sizing(enough, limit, f"This machine has {cores}, and the job uses {lanes}.", _code(view, fitting))
    if _busy_share(view) < _BUSY_SHARE:
        return None
    return Sizing(enough, limit, f"That takes a larger machine: this one has {cores}.", [])


def _busy_share(view: View) -> float:
    working_s = view.wall_s - view.losses.seconds("startup")
    return view.total("compute") / max(view.parallelism * working_s, 1e-9)


def _code(view: View, lanes: int) -> list[str]:
    if _is_on_batch_system(view):
        memory = max(_bytes_per_lane(view, worker) for worker in view.run.workers)
        return view.engine.spell_layout(Layout(lanes, _threads(view, lanes), memory, on_batch_system=True))
    layout = Layout(lanes, _threads(view, lanes))
    if change := with_layout(view, layout):
        return change[1]
    return [] if is_run_by_library(view) else view.engine.spell_layout(layout)


def _is_on_batch_system(view: View) -> bool:
    return view.engine.spans_hosts and any(host.limited_by == "allocation" for host in view.run.hosts)


def _gil_share(view: View) -> float:
    return view.total("gil_wait") / max(view.total("gil_wait", "compute"), 1e-9)


def _mostly_waits(view: View) -> bool:
    return view.total("io") > 2 * view.total("compute") and view.losses.seconds("io") >= view.losses.seconds("memory")


def _threads(view: View, lanes: int) -> int | None:
    """Per process. The job keeps the kind of worker that it has: its tasks may not be fit for the other."""
    if not view.uses_threads:
        return None
    together = max(worker.threads for worker in view.run.workers)
    if together == 1:
        return lanes
    # Each thread's wait for the GIL grows with their number.
    fitting = int(1 + (together - 1) * _GIL_SHARE / max(_gil_share(view), _LEAST_GIL_SHARE))
    return min(lanes, 1 << (fitting.bit_length() - 1), _MOST_THREADS)


def _bytes_per_lane(view: View, worker: Worker) -> float:
    sharing = view.peak_lanes if worker.is_thread else worker.threads
    held = view.run.processes[worker.process].peak_rss_bytes or 0
    spilled = float(view.levels(view.sum([worker.gauges.get("spilled_bytes")])).max())
    return held / sharing + spilled / worker.threads
