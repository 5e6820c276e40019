"""Charges each second that the job's cores did not spend on its tasks to one cause.

An idle worker is a symptom. The cause is what the driver, the scheduler or the other workers did at that moment.
"""

from collections import defaultdict
from functools import reduce
from typing import Literal

import numpy as np
from msgspec import Struct

from diagnose.analyzers.attribution.causes.batch_queue import halted_share
from diagnose.analyzers.attribution.causes.delegation import waits_for_library
from diagnose.analyzers.attribution.causes.driver_work import DriverWork, driver_work, serving_threads
from diagnose.analyzers.attribution.causes.item_by_item import reading_share, taking_apart_s
from diagnose.analyzers.attribution.causes.links import slow_link
from diagnose.analyzers.attribution.causes.pickling_code import PicklingCode, slow_pickling_code
from diagnose.analyzers.attribution.causes.replacement import REPLACING_S, vacant_lanes
from diagnose.analyzers.attribution.causes.unseen_client import unfed_share
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline

Cause = Literal[
    "bytes",  # pickling and moving data
    "dispatch",  # what each task costs, however small it is
    "driver",  # the job's own code outside the workers
    "library",  # what a library does by itself: the last step of a parallel call, or its own threads' work
    "shape",  # too few tasks were ready
    "piled",  # tasks were ready, on another worker
    "memory",
    "startup",
    "gil",
    "lock",
    "io",
    "crowded",  # other programs held the cores
    "unknown",
]

# With this much for each task, the bytes are the cost even where the threads that move them were not clocked.
_HEAVY_BYTES = 5_000_000
_FROM_NOISE_TO_SURE = (0.35, 0.65)  # Between two samples, a part of any other wait passes for one for the GIL.
USUAL_GIL_WAIT = 0.25  # Per second of computing. Code that releases the GIL still waits a little between calls.
SLOWEST_BYTES_PER_SECOND = 400e6  # Pickled, sent and unpickled.
_PER_TASK = 2  # Messages: the task, and its result.
_SLOW_PICKLE_S = 0.002  # A small message takes microseconds, so this much is its content's doing.
_SOME_LANE_BUSY = 0.5  # For most of the bucket, and not only at its edge.
_MOVABLE_TASK_S = 0.004  # A shorter task is done before it could be moved to another worker.
_REAL_TASK_S = 0.001  # Between shorter tasks, a lane idles for the engine and not for want of work.
_LONG_TASK_S = 0.1  # The system seldom holds up a tiny task for this long.
_BOTTLENECK_SHARE = 0.6  # Its pauses are then waits for the GIL or a pipe.
_MOVING_SHARE = 0.1  # Heartbeats alone stay below this.
_UNCLOCKED = 2  # The clocks see about half of a transfer: the kernel's copying is not in them.


class Losses(Struct, frozen=True):
    by_cause: dict[Cause, Array]
    """Seconds of wall time in each bucket."""
    driver: DriverWork
    byte_share: float
    """The part of all messaging that is due to the messages' size, or to proxies."""
    pickling_code: PicklingCode | None
    held_back: float
    """How far the GIL is to blame for the waits for locks and reads, from 0 to 1."""

    def seconds(self, *causes: Cause) -> float:
        return float(self.series(*causes).sum())

    def series(self, *causes: Cause) -> Array:
        return sum((self.by_cause[cause] for cause in causes), np.zeros_like(self.driver.own))


def _byte_share(view: Timeline, code: PicklingCode | None) -> float:
    run = view.run
    moved = sum(payload.total_bytes for payload in run.payloads if payload.kind != "startup")
    moved = max(moved, int(view.counter("fetched_bytes")))
    messages = view.task_count * _PER_TASK or max(sum(payload.count for payload in run.payloads), _PER_TASK)
    pauses_s = view.engine.call_s * view.call_count
    share = moved / (moved + messages * view.engine.break_even_bytes + pauses_s * SLOWEST_BYTES_PER_SECOND)
    # Small objects that are slow to pickle, and round trips, are communication as well.
    slow = sum(p.seconds for p in run.payloads if p.kind == "proxy" or p.seconds > _SLOW_PICKLE_S * p.count)
    slow = max(slow, sum(taking_apart_s(view, payload) for payload in run.payloads))
    if code:
        slow = max(slow, code.seconds)
    return max(share, reading_share(view), min(slow / max(view.total("serialize", "transfer"), 1e-9), 1.0))


def _in_long_tasks(view: Timeline) -> Array:
    """Lane-seconds. Among thousands of tiny tasks, one long one hardly moves the mean."""
    return view.during(task for task in view.own_tasks if task.end - task.start > _LONG_TASK_S)


def _fed_by_workers(view: Timeline) -> Array:
    """The share of each bucket in which a worker's own feeder, such as a producer's, is what its consumers wait for."""
    feeders = (thread for thread in view.threads_in("worker") if thread.role == "feeder")
    busy = (view.state_of([thread], "serialize", "transfer", "cpu_wait", "compute") for thread in feeders)
    return np.asarray(reduce(np.maximum, busy, np.zeros(view.n)) > _BOTTLENECK_SHARE * view.widths, float)


def _idle_causes(view: Timeline, work: DriverWork, byte_share: float, idle: Array) -> dict[Cause, Array]:
    """Shares of the lanes' idle time, which sum to one."""
    workers, widths, busy = view.run.workers, view.widths, np.maximum(view.busy_lanes, 0)
    paused = sum((view.sum([w.gauges.get("paused")]) * w.threads for w in workers), np.zeros(view.n))
    # Ready tasks explain idle lanes only while some lane is busy; otherwise they are just about to start.
    piled = ratio(view.gauge("ready"), idle) * (busy > _SOME_LANE_BUSY * widths) * (len(workers) > 1)
    shares: defaultdict[Cause, Array] = defaultdict(lambda: np.zeros(view.n))
    left = np.ones(view.n)

    def take(cause: Cause, share: Array) -> None:
        taken = np.minimum(share, left)
        shares[cause] += taken
        left[:] -= taken

    take("startup", halted_share(view))
    take("memory", ratio(paused, idle))
    if len(view.host_cores) > 1:
        # Where the only lanes with work wait for its data to cross the network, so do the others.
        take("bytes", ratio(view.states["transfer"], np.maximum(busy, widths)) * byte_share)
    take("piled", piled * view.tasks_outlast(_MOVABLE_TASK_S))
    take("startup", ratio(work.startup + view.without_driver, widths))
    messages = work.serialize + work.transfer
    serving = messages + work.engine + work.own
    # One that is busy most of the time is the bottleneck all of the time.
    explained = left * np.where(serving > _BOTTLENECK_SHARE * widths, 1.0, ratio(serving, widths))
    overheads = messages + work.engine
    take("bytes", explained * ratio(overheads * byte_share, serving))
    take("dispatch", explained * ratio(overheads * (1 - byte_share), serving))
    take("library", explained * ratio(work.finishing, serving))
    take("driver", explained * ratio(work.own - work.finishing, serving))
    take("bytes", left * _fed_by_workers(view) * byte_share)
    take("startup", ratio(vacant_lanes(view), idle))
    # Where each task needs a new process, a shorter one is over before the next lane has started.
    real_task_s = REPLACING_S if view.has_worker_per_task else _REAL_TASK_S
    # While one worker unpickles or starts, another may be waiting for it.
    at_work = busy if view.tasks_outlast(real_task_s) else np.minimum(busy, _in_long_tasks(view))
    take("shape", left * ratio(at_work, widths))
    take("startup", left * ratio(view.states["startup"], widths))
    take("driver", left * unfed_share(view, idle))
    finishing = view.sum(group.finished for group in view.groups) > 0
    moving = view.states["serialize"] + view.states["transfer"] + messages > _MOVING_SHARE * widths
    take("bytes", left * (finishing | moving) * byte_share)
    # Where each task has a process of its own, the pause between two is one's end and the next one's start.
    take("startup" if view.has_worker_per_task else "dispatch", left * finishing)
    take("unknown", left.copy())
    return shares


def charge_losses(view: Timeline, paced: Array) -> Losses:
    """`paced`: the share of each bucket in which workers are meant to idle."""
    states, widths, work = view.states, view.widths, driver_work(view)
    pickling_code = slow_pickling_code(view)
    width, byte_share = view.parallelism, _byte_share(view, pickling_code)
    weights: defaultdict[Cause, Array] = defaultdict(lambda: np.zeros(view.n))
    lost = np.maximum(width * widths - states["compute"], 0) * (1 - paced)
    spill_share = min(view.spill_s / max(view.total("io"), 1e-9), 1.0)
    messaging = states["serialize"] + states["transfer"]
    weights["bytes"] += messaging * byte_share
    weights["dispatch"] += messaging * (1 - byte_share)
    delegated = waits_for_library(view)
    weights["library"] += delegated
    weights["memory"] += (states["io"] - delegated) * spill_share
    held_back = _held_back_by_gil(view, lost)
    blocked = (states["io"] - delegated) * (1 - spill_share)
    weights["io"] += blocked * (1 - held_back)
    weights["lock"] += states["lock_wait"] * (1 - held_back)
    weights["gil"] += states["gil_wait"] + (blocked + states["lock_wait"]) * held_back
    weights["startup"] += states["startup"]
    if view.run.workers:
        # A core that the driver uses for the job's own work is not lost.
        room = (view.cores if width > 1 else 1) * widths
        lost = np.minimum(lost, np.maximum(room - states["compute"] - work.own_cpu, 0))
        unused = np.maximum(view.cores * widths - view.cpu, 0)
        lost -= np.maximum(lost - unused, 0) * ratio(work.helped, widths)
        idle = states["queue_wait"] + np.maximum(width * widths - view.lanes, 0)
        idle -= view.state_of(view.unused_workers, "queue_wait")
        for cause, share in _idle_causes(view, work, byte_share, idle).items():
            weights[cause] += idle * share
        _charge_missing_cores(view, work, byte_share, weights)
    else:
        weights["unknown"] += states["queue_wait"] + states["other"]
        weights["startup"] += view.without_driver
        weights["crowded"] += states["cpu_wait"]
    total = sum(weights.values(), np.zeros(view.n))
    by_cause = {cause: lost * ratio(weight, total) / width for cause, weight in weights.items()}
    if view.run.workers and not slow_link(view):
        _bound_by_measured_moving(view, by_cause, pickling_code)
    return Losses(defaultdict(lambda: np.zeros(view.n), by_cause), work, byte_share, pickling_code, held_back)


def _held_back_by_gil(view: Timeline, lost: Array) -> float:
    """A core that a thread could use if it had the GIL is lost to that, however many wait for the disk or a lock."""
    wanted = float(np.minimum(view.states["gil_wait"], lost).sum() / max(lost.sum(), 1e-9)) * view.uses_threads
    return float(np.interp(wanted, _FROM_NOISE_TO_SURE, (0.0, 1.0)))


def _bound_by_measured_moving(view: Timeline, by_cause: dict[Cause, Array], code: PicklingCode | None) -> None:
    """Bytes cannot cost much more than the time that all threads spent on them; the rest is the engine's."""
    if sum(payload.total_bytes for payload in view.run.payloads) > _HEAVY_BYTES * max(view.task_count, 1):
        return
    background = sum(sum(worker.background_s.values()) for worker in view.run.workers)
    serving = view.state_of(serving_threads(view), "serialize", "transfer")
    measured = view.total("serialize", "transfer") + float(serving.sum())
    measured = max(measured, code.seconds) if code else measured
    share = min(_UNCLOCKED * (measured + background) / max(float(by_cause["bytes"].sum()), 1e-9), 1.0)
    by_cause["dispatch"] = by_cause["dispatch"] + by_cause["bytes"] * (1 - share)
    by_cause["bytes"] = by_cause["bytes"] * share


def _charge_missing_cores(view: Timeline, work: DriverWork, byte_share: float, weights: dict[Cause, Array]) -> None:
    """Lanes with no core lost it to the job's own overheads as far as those used one, and else to other programs."""
    states = view.states
    waiting = states["cpu_wait"] + states["other"]
    if view.uses_threads and view.total("gil_wait") > USUAL_GIL_WAIT * view.total("compute"):
        # With a core, these threads would have waited for the GIL instead.
        contended = ratio(states["gil_wait"] / USUAL_GIL_WAIT, states["compute"])
        weights["gil"] += waiting * contended
        waiting = waiting * (1 - contended)
    overhead = np.maximum(view.cpu - states["compute"] - work.own_cpu - work.spinning, 0)
    spare = np.maximum(view.cores * view.widths - view.cpu, 0)
    free_for_lanes = np.maximum(view.cores - view.parallelism, 0) * view.widths
    taken = np.maximum(overhead - free_for_lanes, 0)
    ours = np.minimum(waiting * ratio(taken, overhead + spare), taken)
    starting = ratio(states["startup"] + work.startup, view.widths)
    weights["startup"] += ours * starting
    native = view.sum(view.run.processes[index].over_time.get("native_cpu_s") for index in view.workers_by_process)
    by_native = ours * (1 - starting) * ratio(np.maximum(native, 0), overhead)
    weights["library"] += by_native
    messaging = ours * (1 - starting) - by_native
    weights["bytes"] += messaging * byte_share
    weights["dispatch"] += messaging * (1 - byte_share)
    measured = ratio(states["cpu_wait"], waiting)
    weights["crowded"] += (waiting - ours) * measured
    weights["unknown"] += (waiting - ours) * (1 - measured)
