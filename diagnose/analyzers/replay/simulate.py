"""Plays a plan on a number of lanes and cores, with some of its faults mended."""

import heapq
from collections.abc import Set
from dataclasses import dataclass, replace

from diagnose.analyzers.diagnosis import Remedy
from diagnose.analyzers.findings.resources.io_bound import MORE_LANES
from diagnose.analyzers.replay.plan import Plan, Round, Serial, Step

KEPT = 0.03
"""What is left of a cost that was mended: the data is still sent once, and the batches are still tasks."""


@dataclass(frozen=True)
class Outcome:
    wall_s: float
    limits: dict[str, float]
    """Seconds for which each thing was what held the job back."""


@dataclass(frozen=True)
class _Rates:
    """For each second of recorded task time."""

    lane: float
    cpu: float
    exclusive: float
    """Under a lock or the GIL: one lane at a time."""
    exclusive_name: str
    gap_s: float
    bytes_kept: float
    dispatch_kept: float


def _rates(plan: Plan, mended: Set[Remedy], lanes: int, own_cores: bool) -> _Rates:
    shares = plan.shares
    bytes_kept = KEPT if "send-less" in mended else 1.0
    dispatch_kept = KEPT if "batch" in mended else 1.0
    compute = shares["compute"]
    if "limit-threads" in mended:
        # Spinning threads inflate CPU time; the fastest task had the cores to itself.
        compute = min(compute, plan.uncontended)
    overhead = shares["bytes"] * bytes_kept + shares["dispatch"] * dispatch_kept
    overhead += shares["spill"] * ("more-memory" not in mended) + shares["restart"] * ("one-pool" not in mended)
    proxy = shares["proxy"] * ("send-less" not in mended)
    crowded = 0.0 if own_cores or "limit-threads" in mended else shares["crowded"]
    lane = compute + overhead + proxy + crowded + shares["io"] + shares["waiting"]
    background = plan.background_cpu * min(bytes_kept, dispatch_kept) * ("limit-threads" not in mended)
    # Lanes that wait much have kept the lock busy all the time, so its part is the time that they took together.
    waits = {
        "a lock": shares["lock"] * ("unlock" not in mended),
        "the GIL": shares["gil"] * ("processes" not in mended),
    }
    name = max(waits, key=lambda each: waits[each])
    lane += (sum(waits.values()) - waits[name]) * (lanes > 1)
    busy = lane + waits[name]
    exclusive = 0.0
    if waits[name] > 0.1 * busy:
        exclusive = min(busy / plan.lanes, lane)
    else:
        lane += waits[name] * (lanes > 1)
    return _Rates(
        lane,
        compute + overhead * plan.overhead_on_core + background + crowded,
        exclusive,
        name,
        plan.gap_s * dispatch_kept,
        bytes_kept,
        dispatch_kept,
    )


def _serial_s(serial: Serial, rates: _Rates, mended: Set[Remedy], lanes: float) -> float:
    own = serial.own / lanes if "move-driver-work" in mended else serial.own
    restart = serial.restart * ("one-pool" not in mended)
    return own + serial.bytes * rates.bytes_kept + serial.dispatch * rates.dispatch_kept + restart + serial.rest


def _schedule(steps: list[Step], rates: _Rates, feed_s: float, lanes: int, pinned: bool) -> float:
    """List scheduling: each task takes the first free lane once it has been sent and its inputs are done."""
    if pinned:
        free_at = {step.worker: 0.0 for step in steps}
    free = [0.0] * min(lanes, len(steps))
    ends: list[float] = []
    each_s = feed_s / max(len(steps), 1)
    for index, step in enumerate(steps):
        ready = max([index * each_s, *(ends[need] for need in step.needs)])
        duration = step.seconds * rates.lane + step.tasks * rates.gap_s
        if pinned:
            end = free_at[step.worker] = max(free_at[step.worker], ready) + duration
        else:
            end = max(free[0], ready) + duration
            heapq.heapreplace(free, end)
        ends.append(end)
    return max(ends, default=0.0)


def _play(round_: Round, plan: Plan, rates: _Rates, mended: Set[Remedy], lanes: int, cores: float) -> tuple[float, str]:
    steps = round_.steps
    if "keep-results" in mended:
        steps = [replace(step, seconds=step.seconds - step.repeated_s) for step in steps]
    work = sum(step.seconds for step in steps)
    moved = round_.beside.own * ("move-driver-work" in mended)
    beside = replace(round_.beside, own=round_.beside.own - moved)
    feed_s = _serial_s(beside, rates, set(), 1)
    even_s = (work * rates.lane + moved + sum(step.tasks for step in steps) * rates.gap_s) / lanes
    if mended & {"split", "submit-together"} or ("spread" in mended and len(steps) < lanes):
        lanes_s = even_s
    else:
        pinned = plan.pinned and "spread" not in mended and lanes >= len({step.worker for step in steps})
        lanes_s = max(_schedule(steps, rates, feed_s, lanes, pinned), even_s)
    bounds = {
        "the work itself": max(even_s, (work * rates.cpu + feed_s + moved) / cores) * 1.0001,
        "the longest task, or tasks that wait for each other": lanes_s,
        "the main process, which hands out the tasks": feed_s * 1.0002,
        rates.exclusive_name: work * rates.exclusive,
    }
    limit = max(bounds, key=lambda name: bounds[name])
    feeding = feed_s > 0.8 * bounds[limit]
    return bounds[limit], "the main process, which hands out the tasks" if feeding else limit


def simulate(plan: Plan, mended: Set[Remedy] = frozenset(), workers: int | None = None) -> Outcome:
    """`workers` gives the job that many lanes, and as many cores."""
    lanes, cores = (workers, float(workers)) if workers else (plan.lanes, plan.cores)
    lanes *= MORE_LANES if "more-lanes" in mended else 1
    rates = _rates(plan, mended, lanes, own_cores=workers is not None)
    width = min(lanes, cores)
    gaps = [_serial_s(serial, rates, mended, width) for serial in (*(each.before for each in plan.rounds), plan.after)]
    if "submit-together" in mended:
        gaps[1:-1] = [each.before.own + each.before.restart for each in plan.rounds[1:]]
    limits = {"the part that is not parallel (start-up, and the main process's own work)": sum(gaps)}
    for round_ in plan.rounds:
        seconds, limit = _play(round_, plan, rates, mended, lanes, cores)
        limits[limit] = limits.get(limit, 0.0) + seconds
    wall_s = sum(limits.values()) - plan.needless_start_s * ("light-start" in mended)
    return Outcome(max(wall_s, 0.0), limits)
