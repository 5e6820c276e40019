"""Plays a plan on a number of lanes and cores, with some of its faults fixed."""

from bisect import bisect_right, insort
from collections.abc import Sequence, Set
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.remedy import Cost, Remedy
from diagnose.analyzers.replay.plan import Plan, Round, Serial, Step
from diagnose.analyzers.timeline.totals import Totals

KEPT = 0.03
"""What is left of a cost that was fixed: the data is still sent once, and the batches are still tasks."""
_SECONDS, _TASKS = attrgetter("seconds"), attrgetter("tasks")

Limit = Literal["serial", "work", "critical-path", "driver", "lock", "gil", "manager"]


class Outcome(Struct, frozen=True):
    wall_s: float
    limits: Totals[Limit]
    """Seconds for which each thing was what held the job back."""


class _Rates(Struct, frozen=True):
    """For each second of recorded task time."""

    lane: float
    cpu: float
    exclusive: float
    """Under a lock or the GIL, or in a manager: one lane at a time."""
    exclusive_name: Limit
    gap_s: float
    bytes_kept: float
    dispatch_kept: float


def _rates(plan: Plan, fixed: Set[Cost], lanes: int, own_cores: bool) -> _Rates:
    shares = plan.shares
    bytes_kept = KEPT if "bytes" in fixed else 1.0
    dispatch_kept = KEPT if "dispatch" in fixed else 1.0
    compute = shares["compute"]
    if "native-threads" in fixed:
        # Spinning threads inflate CPU time; the fastest task had the cores to itself.
        compute = min(compute, plan.uncontended)
    overhead = shares["bytes"] * bytes_kept + shares["dispatch"] * dispatch_kept
    starts = lanes / plan.lanes if plan.restarts_pools else 1.0
    overhead += shares["spill"] * ("spill" not in fixed) + shares["restart"] * starts * ("restarts" not in fixed)
    proxy = shares["proxy"] * ("bytes" not in fixed)
    crowded = 0.0 if own_cores or "native-threads" in fixed else shares["crowded"]
    lane = compute + overhead + proxy + crowded + shares["io"] + shares["waiting"]
    background = plan.background_cpu * min(bytes_kept, dispatch_kept) * ("native-threads" not in fixed)
    # Lanes that wait much have kept the lock busy all the time, so its part is the time that they took together.
    waits: dict[Limit, float] = {
        "lock": shares["lock"] * ("lock" not in fixed),
        "gil": shares["gil"] * ("gil" not in fixed),
    }
    name = max(waits, key=lambda each: waits[each])
    lane += (sum(waits.values()) - waits[name]) * (lanes > 1)
    busy = lane + waits[name]
    exclusive = 0.0
    if waits[name] > 0.1 * busy:
        exclusive = min(busy / plan.lanes, lane)
    else:
        lane += waits[name] * (lanes > 1)
    if "gil" not in fixed and shares["under_gil"] > exclusive:
        exclusive, name = shares["under_gil"], "gil"
    if "bytes" not in fixed and shares["in_manager"] > exclusive:
        exclusive, name = shares["in_manager"], "manager"
    cpu = compute + overhead * plan.overhead_on_core + background + crowded
    return _Rates(lane, cpu, exclusive, name, plan.gap_s * dispatch_kept, bytes_kept, dispatch_kept)


def _serial_s(serial: Serial, rates: _Rates, fixed: Set[Cost], lanes: float) -> float:
    own = serial.own / lanes if "driver-work" in fixed else serial.own
    restart = serial.restart * ("restarts" not in fixed)
    return own + serial.bytes * rates.bytes_kept + serial.dispatch * rates.dispatch_kept + restart + serial.rest


def _schedule(steps: list[Step], rates: _Rates, feed_s: float, lanes: int, pinned: bool) -> float:
    """List scheduling: each task takes a free lane once it has been sent and its inputs are done."""
    free_at = {step.worker: 0.0 for step in steps} if pinned else {}
    free = [0.0] * min(lanes, len(steps))
    ends: list[float] = []
    # The loop runs for every task of every prediction. NumPy's numbers, or calls of `max`, would triple its time.
    each_s, lane, gap_s = float(feed_s) / max(len(steps), 1), float(rates.lane), float(rates.gap_s)
    for index, step in enumerate(steps):
        start = index * each_s
        for need in step.needs:
            if ends[need] > start:
                start = ends[need]
        # The lane that came free last before then: one that has been free for longer is left for a later task.
        lane_free = free_at[step.worker] if pinned else free.pop((bisect_right(free, start) or 1) - 1)
        if lane_free > start:
            start = lane_free
        end = start + (step.seconds * lane + step.tasks * gap_s)
        if pinned:
            free_at[step.worker] = end
        else:
            insort(free, end)
        ends.append(end)
    return max(ends, default=0.0)


def _without_repeats(round_: Round) -> Round:
    """A task that is not run is not sent either."""
    steps = [replace(s, seconds=s.seconds - s.repeated_s, tasks=s.tasks - s.repeated_tasks) for s in round_.steps]
    left, beside = sum(map(_TASKS, steps)) / max(sum(map(_TASKS, round_.steps)), 1e-9), round_.beside
    return replace(
        round_, steps=steps, beside=replace(beside, bytes=beside.bytes * left, dispatch=beside.dispatch * left)
    )


def _play(round_: Round, plan: Plan, rates: _Rates, fixed: Set[Cost], lanes: int, cores: float) -> tuple[float, Limit]:
    if "repeats" in fixed:
        round_ = _without_repeats(round_)
    steps = round_.steps
    work, tasks = sum(map(_SECONDS, steps)), sum(map(_TASKS, steps))
    moved = round_.beside.own * ("driver-work" in fixed)
    beside = replace(round_.beside, own=round_.beside.own - moved)
    feed_s = _serial_s(beside, rates, set(), 1)
    even_s = (work * rates.lane + moved + tasks * rates.gap_s) / lanes
    if fixed & {"long-tasks", "rounds"} or ("pinning" in fixed and len(steps) < lanes):
        lanes_s = even_s
    elif "late-start" in fixed:
        lanes_s = max(even_s, max(map(_SECONDS, steps), default=0.0) * rates.lane)
    else:
        pinned = plan.pinned and "pinning" not in fixed and lanes >= len({step.worker for step in steps})
        lanes_s = max(_schedule(steps, rates, feed_s, lanes, pinned), even_s)
    # The tiny factors settle ties: the driver is named before the work, and the work before the rest.
    bounds: dict[Limit, float] = {
        "work": max(even_s, (work * rates.cpu + feed_s + moved) / cores) * 1.0001,
        "critical-path": lanes_s,
        "driver": feed_s * 1.0002,
        rates.exclusive_name: work * rates.exclusive,
    }
    limit = max(bounds, key=lambda name: bounds[name])
    feeding = feed_s > 0.8 * bounds[limit]
    return bounds[limit], "driver" if feeding else limit


def simulate(plan: Plan, remedies: Sequence[Remedy] = (), workers: int | None = None) -> Outcome:
    """`workers` gives the job that many lanes, and as many cores."""
    values = {remedy.removes: remedy.value for remedy in remedies if remedy.removes}
    fixed = values.keys()
    lanes = int(values.get("io") or workers or plan.lanes)
    cores = workers or plan.cores
    rates = _rates(plan, fixed, lanes, own_cores=workers is not None)
    serials = [*(each.before for each in plan.rounds), plan.after]
    gaps = [_serial_s(serial, rates, fixed, min(lanes, cores)) for serial in serials]
    if "rounds" in fixed:
        gaps[1:-1] = [serial.own + serial.restart for serial in serials[1:-1]]
    limits: Totals[Limit] = Totals({"serial": sum(gaps)})
    for round_ in plan.rounds:
        seconds, limit = _play(round_, plan, rates, fixed, lanes, cores)
        limits[limit] += seconds
    wall_s = sum(limits.values()) - plan.needless_start_s * ("slow-start" in fixed)
    return Outcome(max(wall_s, 0.0), limits)
