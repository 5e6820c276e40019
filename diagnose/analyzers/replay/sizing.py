"""How many workers the job can use, and whether they should be processes or threads."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Sizing, WhatIf
from diagnose.analyzers.engines.profile import Layout
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.model import Replay
from diagnose.analyzers.replay.simulate import Limit
from diagnose.analyzers.words import counted, percent
from diagnose.recording.model import Worker

WORTHWHILE_GAIN = 0.15
"""Doubling the workers must save this share of the time."""
MAX_WORKERS = 4096
GIL_SHARE = 0.2
_LIMIT_WORDS: dict[Limit, str] = {
    "serial": "the part that is not parallel (start-up, and the main process's own work)",
    "work": "the work itself",
    "critical-path": "the longest task, or tasks that wait for each other",
    "driver": "the main process, which hands out the tasks",
    "lock": "a lock",
    "gil": "the GIL",
}


def what_if(view: View, replay: Replay, needs_other_fix: bool) -> tuple[list[WhatIf], Sizing | None]:
    """`needs_other_fix`: the job has a fault that no layout cures."""
    if not replay.trusted:
        return [], None
    remedies: list[Remedy] = []
    curve, enough = _curve(replay, view.peak_lanes, remedies)
    if _gil_share(view) > GIL_SHARE:
        # The layout that is advised is free of the GIL, so it is sized without it.
        remedies.append(Remedy("use-processes", "gil"))
        _, enough = _curve(replay, view.peak_lanes, remedies)
    limits = replay.predict(remedies, 2 * enough).limits
    limit = max(limits, key=lambda name: limits[name] * (name != "work"))
    threads, reason = _threads_per_worker(view, enough)
    if enough > view.cores and not _mostly_waits(view):
        reason += f" They need a core each, and this run had {counted(view.cores, 'core')}."
    if needs_other_fix:
        reason += " This is for the job as it is: measure again once it is fixed."
    layout = Layout(enough, threads, max(_bytes_per_lane(view, worker) for worker in view.run.workers))
    return curve, Sizing(enough, _LIMIT_WORDS[limit], reason, view.engine.spell_layout(layout))


def _curve(replay: Replay, lanes: int, remedies: list[Remedy]) -> tuple[list[WhatIf], int]:
    """Wall times at 1, 2, 4, ... workers, and the count past which doubling stops paying."""
    curve = [WhatIf(1, replay.predict(remedies, 1).wall_s)]
    enough: int | None = None
    while curve[-1].workers < MAX_WORKERS and (enough is None or curve[-1].workers < max(8, 2 * lanes)):
        workers = curve[-1].workers * 2
        curve.append(WhatIf(workers, replay.predict(remedies, workers).wall_s))
        if enough is None and curve[-1].wall_s > (1 - WORTHWHILE_GAIN) * curve[-2].wall_s:
            enough = workers // 2
    return curve, enough or MAX_WORKERS


def _gil_share(view: View) -> float:
    return view.total("gil_wait") / max(view.total("gil_wait", "compute"), 1e-9)


def _mostly_waits(view: View) -> bool:
    return view.total("io") > 2 * view.total("compute") and view.losses.seconds("io") > view.losses.seconds("memory")


def _threads_per_worker(view: View, lanes: int) -> tuple[int | None, str]:
    """None where each lane should be a process."""
    share = _gil_share(view)
    if _mostly_waits(view):
        return lanes, "Use threads: the tasks mostly wait, and threads are cheaper than processes."
    if view.uses_threads and share > GIL_SHARE:
        return None, f"Use processes with one thread each: threads wait {percent(share)} of their time for the GIL."
    if view.uses_threads and sum(worker.threads for worker in view.run.workers) == 1:
        return lanes, "One thread ran, so it is not known whether more would wait for the GIL."
    if view.uses_threads and view.parallelism > 1:
        # Each thread's wait for the GIL grows with their number; stop where it would reach a fifth.
        together = max(worker.threads for worker in view.run.workers)
        together = together if together > 1 else view.peak_lanes
        fitting = int(1 + (together - 1) * GIL_SHARE / max(share, 0.02))
        why = f"Threads suit it: they share memory, and wait only {percent(share)} of their time for the GIL."
        return min(lanes, 1 << (fitting.bit_length() - 1), 16), why
    if view.losses.seconds("bytes") > 0.1 * view.wall_s:
        return None, "Threads would spare the copying of data, but help only if the tasks release the GIL: try both."
    return None, "Processes with one thread each suit it: little data moves between them."


def _bytes_per_lane(view: View, worker: Worker) -> float:
    sharing = view.peak_lanes if worker.is_thread else worker.threads
    held = view.run.processes[worker.process].peak_rss_bytes or 0
    spilled = float((view.sum([worker.gauges.get("spilled_bytes")]) / view.widths).max())
    return held / sharing + spilled / worker.threads
