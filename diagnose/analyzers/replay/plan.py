"""The job reduced to what a replay needs: rounds of tasks, the serial time between them, and what each costs."""

from bisect import bisect_left
from itertools import pairwise
from statistics import median

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.attribution.causes.held_gil import held_gil_s
from diagnose.analyzers.attribution.startup import MIN_GENERATIONS, needless_startup, repeated_startup
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.slips import waits_to_borrow
from diagnose.analyzers.timeline.nesting import Nesting
from diagnose.analyzers.timeline.series import Array, Span, merged
from diagnose.recording.model import STATES, Task

MAX_STEPS = 6_000  # With more, the many replays of one analysis would be slow.
_UNLIKE_SHARE = 0.2  # Of the run, lost to stragglers. Crowded cores alone make tasks less uneven.
EVEN_STEPS = 2_048  # Enough to keep a thousand lanes busy.
MAX_GAP_S = 0.005  # After a longer pause, the next task was not ready.
_STRAGGLING_SHARE = 0.05  # Long tasks that cost less of the run are chance, and pass as even steps.
_RESUMING_S = 0.1  # A driver that takes longer to go on leaves a stretch with no tasks, which ends the round anyway.
_IDLED_SHARE = 0.1  # One of two lanes gives 0.5, but the tasks of the next round blur into it.
_MOSTLY_MOVING, _FEEDING = 0.85, 0.4  # Of a round. A driver that is less busy does not set its pace.
_IN_TASK = [state for state in STATES if state not in ("queue_wait", "startup")]
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples cover the range from 0 to 1 evenly, in any stretch of them.


class Step(Struct, frozen=True):
    seconds: float
    """As recorded, waits included."""
    tasks: float = 1.0
    """How many tasks it stands for."""
    worker: int = 0
    needs: tuple[int, ...] = ()
    """Earlier steps of its round."""
    repeated_s: float = 0.0
    span: Span | None = None
    """When it ran, if it is a single task."""
    repeated_tasks: float = 0.0


class Serial(Struct, frozen=True):
    """Seconds of work that one thread does."""

    own: float = 0.0
    bytes: float = 0.0
    dispatch: float = 0.0
    restart: float = 0.0
    rest: float = 0.0


class Round(Struct):
    """Tasks that the driver hands out without waiting for any, and then waits for."""

    before: Serial
    beside: Serial
    """What the driver and the scheduler do while the tasks run."""
    steps: list[Step] = []
    span: Span = (0.0, 0.0)


class Plan(Struct, frozen=True):
    rounds: list[Round]
    after: Serial
    shares: dict[str, float]
    """Seconds of each kind for each second of recorded task time."""
    gap_s: float
    """A lane's pause between two tasks when the next is ready."""
    overhead_on_core: float
    """The share of a lane's overheads that uses a core; for the rest it is blocked on a full pipe or the disk."""
    background_cpu: float
    """Cores that the workers' helper threads, and managers, use while tasks run."""
    pinned: bool
    restarts_pools: bool
    """Whole pools are started anew, so more lanes mean as many more starts."""
    needless_start_s: float
    uncontended: float
    """The fastest tasks' time over the mean."""
    lanes: int
    cores: float
    unexplained_s: float
    """Between rounds, with nobody seen to be doing anything."""


def has_too_many_tasks(view: View, listed: list[Task]) -> bool:
    """To play them singly."""
    return not 0.8 * view.task_count <= len(listed) <= MAX_STEPS


def make_plan(view: View) -> Plan | None:
    busy_s, tasks = view.task_s, view.own_tasks
    if not view.engine.has_tasks and not tasks:
        tasks = [Task(0, index, worker.start, worker.end) for index, worker in enumerate(view.run.workers)]
        busy_s = sum(task.end - task.start for task in tasks)
    if view.nesting:
        tasks = _of_one_level(view, view.nesting)
        busy_s = sum(task.end - task.start for task in tasks)
    if not tasks or busy_s <= 0 or view.wall_s <= 0:
        return None
    if view.nesting and (len(tasks) > MAX_STEPS or any(task.weight > 1 for task in tasks)):
        return None
    complete = bool(view.nesting) or not has_too_many_tasks(view, tasks)
    spans, steps = _from_tasks(view, tasks) if complete else _from_sums(view, busy_s)
    if not spans:
        return None
    starts, ends = np.array(spans).T
    gaps = np.append(0.0, ends), np.append(starts, view.wall_s)
    between = _serial(view, *gaps, alone=True)
    # A driver that waits for a core is no mystery, though no cause of the job's own is charged for it.
    unknown = view.between((view.losses.series("unknown") - view.state_of(view.drivers, "cpu_wait")).clip(0), *gaps)
    beside = _serial(view, starts, ends, alone=False)
    total = sum(step.seconds for each in steps for step in each) or 1e-9
    within = sum((view.alive(*span) for span in merged(spans, view.run.bucket_s)), np.zeros(view.n)) / view.widths
    shares = _shares(view, spans, within, total)
    shares["under_gil"] = min(held_gil_s(view), float((ends - starts).sum())) / total
    shares["in_manager"] = _manager_s(view, within) / total
    work = view.losses.driver
    overhead_s = total * (shares["bytes"] + shares["dispatch"] + shares["spill"] + shares["restart"])
    served_s = sum(serial.bytes + serial.dispatch for serial in beside)
    others_cpu = view.cpu - work.own_cpu - work.spinning
    spare_cpu = max(float(others_cpu @ within) - total * shares["compute"] - served_s, 0.0)
    messaging_per_task_s = total * (shares["bytes"] + shares["dispatch"]) / max(view.task_count, 1)
    return Plan(
        rounds=[Round(*parts) for parts in zip(between, beside, steps, spans, strict=False)],
        after=between[-1],
        shares=shares,
        gap_s=_gap(tasks, messaging_per_task_s) if complete else 0.0,
        overhead_on_core=min(spare_cpu / overhead_s, 1.0) if overhead_s else 1.0,
        background_cpu=max(spare_cpu - overhead_s, 0.0) / total,
        pinned=view.shape.hoarded.sum() > 0.1 * float((ends - starts).sum()),
        restarts_pools=_restarts_pools(view),
        needless_start_s=sum(needless_startup(view).values()) / view.peak_lanes,
        uncontended=_uncontended(view),
        lanes=view.main_lanes,
        cores=view.cores,
        unexplained_s=float(np.minimum(unknown, [gap.rest for gap in between]).sum()),
    )


def _of_one_level(view: View, nesting: Nesting) -> list[Task]:
    """The time of an outer task holds that of the inner ones. Threads that run no tasks count as one each."""
    if not view.is_work_inside:
        return nesting.outer_tasks
    if nesting.inner_groups:
        return [task for task in view.own_tasks if task.group in nesting.inner_groups]
    inner = set(map(id, nesting.inner_workers))
    return [Task(0, index, each.start, each.end) for index, each in enumerate(view.run.workers) if id(each) in inner]


def _manager_s(view: View, within: Array) -> float:
    """The CPU time of the busiest manager, which answers one call at a time."""
    managers = [process for process in view.run.processes if process.role == "manager"]
    return max((float(view.sum([process.cpu]) @ within) for process in managers), default=0.0)


def _restarts_pools(view: View) -> bool:
    """And not single workers, as `maxtasksperchild` or one process for each task does."""
    pools = sum(entry.calls for entry in view.run.submissions if entry.starts_workers and entry.api != "Process")
    return pools >= MIN_GENERATIONS and len(view.run.workers) <= pools * view.peak_lanes


def _uncontended(view: View) -> float:
    main = view.groups[0] if view.groups else None
    durations = [task.end - task.start for task in view.own_tasks if view.run.groups[task.group] is main]
    # Tasks of unlike sizes say nothing of each other.
    if not any(durations) or view.shape.straggling.sum() > _UNLIKE_SHARE * view.wall_s:
        return 1.0
    return min(durations) * len(durations) / sum(durations)


def _from_tasks(view: View, tasks: list[Task]) -> tuple[list[tuple[float, float]], list[list[Step]]]:
    """A round ends where no task runs, the driver had been waiting, and it then submits more."""
    submitted = view.submission_times
    work, again = view.losses.driver, {id(repeat.task): repeat.seconds for repeat in view.repeats}
    whole = {id(repeat.task) for repeat in view.repeats if repeat.is_whole}
    waited = (work.waiting + work.startup) / view.widths

    def is_new_round(end: float, start: float) -> bool:
        next_call = bisect_left(submitted, end)
        resumed = next_call < len(submitted) and submitted[next_call] <= start
        if resumed and waited[min(int(max(end - 0.002, 0) / view.run.bucket_s), view.n - 1)] > 0.15:
            return True
        return start - end > 0.1 * view.wall_s

    spans: list[tuple[float, float]] = []
    rounds: list[list[Step]] = []
    made: dict[int, int] = {}
    for task in tasks:
        end = spans[-1][1] if spans else -1.0
        if not spans or (task.start >= end and is_new_round(end, task.start)):
            spans.append((task.start, task.end))
            rounds.append([])
            made = {}
        spans[-1] = (spans[-1][0], max(spans[-1][1], task.end))
        needs = tuple(made[need] for need in task.needs if need in made)
        if task.key is not None:
            made[task.key] = len(rounds[-1])
        span = task.start, task.end
        repeated_s, is_whole = again.get(id(task), 0.0), id(task) in whole
        rounds[-1].append(Step(task.end - task.start, 1.0, task.worker, needs, repeated_s, span, is_whole))
    return spans, rounds


def _from_sums(view: View, busy_s: float) -> tuple[list[tuple[float, float]], list[list[Step]]]:
    """Too many tasks to play singly: each stretch in which some ran is a round of even steps and its stragglers."""
    finished = view.sum(group.finished for group in view.groups)
    long = view.shape.stragglers if view.shape.straggling.sum() >= _STRAGGLING_SHARE * view.wall_s else []
    stretches = view.spans(((finished > 0) | (view.during(long) > 0)) * view.widths)
    cuts = _barriers(view, long)
    spans = [
        span for start, end in stretches for span in pairwise([start, *(at for at in cuts if start < at < end), end])
    ]
    repeated_share = min(sum(repeat.total_s for repeat in view.repeats) / busy_s, 1.0)
    whole_share = min(sum(repeat.tasks for repeat in view.repeats if repeat.is_whole) / max(view.task_count, 1), 1.0)
    even_s = max(busy_s - sum(task.end - task.start for task in long if task.finished), 0.0)
    rounds = []
    for start, end in spans:
        share = float(view.between(finished, start, end)) / max(finished.sum(), 1e-9)
        count = max(int(min(EVEN_STEPS * share, view.task_count * share)), 1)
        seconds, tasks = even_s * share / count, view.task_count * share / count
        even = Step(seconds, tasks, repeated_s=seconds * repeated_share, repeated_tasks=tasks * whole_share)
        steps = [replace(even, worker=worker) for worker in _deal(view, start, end, count)]
        for task in sorted((task for task in long if start <= task.start < end), key=lambda task: -task.start):
            done = view.between(finished, start, task.start) / max(share * finished.sum(), 1e-9)
            steps.insert(
                int(done * count), Step(task.end - task.start, worker=task.worker, span=(task.start, task.end))
            )
        rounds.append(steps)
    return spans, rounds


def _barriers(view: View, long: list[Task]) -> list[float]:
    """The ends of long tasks for which the other lanes idled, and the driver waited before it submitted more."""
    submitted, ends = view.submission_times, set()
    for task in long:
        last_half = (task.start + task.end) / 2, task.end
        idled_s = float(view.between(view.shape.straggling, *last_half))
        first, last = bisect_left(submitted, last_half[0]), bisect_left(submitted, task.end)
        is_resumed = first == last < len(submitted) and submitted[last] < task.end + _RESUMING_S
        if is_resumed and idled_s > _IDLED_SHARE * (last_half[1] - last_half[0]):
            ends.add(submitted[last])
    return sorted(ends)


def _deal(view: View, start: float, end: float, count: int) -> list[int]:
    """A worker for each even step, as often as its part of the work. It matters only where work piled up."""
    if not view.shape.hoarded.any():
        return [0] * count
    busy = np.cumsum([view.between(view.state_of([worker], *_IN_TASK), start, end) for worker in view.run.workers])
    return [int(worker) for worker in np.searchsorted(busy, np.arange(1, count + 1) * _GOLDEN % 1 * busy[-1])]


def _serial(view: View, starts: Array, ends: Array, alone: bool) -> list[Serial]:
    """`alone`: no task runs, so all of the time counts, and what is not explained is kept as it was."""
    work, byte_share = view.losses.driver, view.losses.byte_share
    # Beside tasks, the wait for a core is the model's to predict.
    own = view.between(work.own if alone else work.own_cpu + work.own_blocked, starts, ends)
    movable = view.between(work.alone, starts, ends) if alone else own
    overhead = view.between(work.serialize + work.transfer + work.engine, starts, ends)
    lengths = np.maximum(ends - starts, 0)
    restart = np.zeros(len(starts))
    if alone:
        restarting = view.between(repeated_startup(view), starts, ends)
        restart = np.where(restarting > 0.3 * lengths, np.maximum(lengths - own, 0), restarting)
        restart[[0, -1]] = 0
    else:
        # Where lanes mostly wait for the engine, it is the engine that sets the pace, pauses included.
        paced = view.between(view.losses.series("dispatch"), starts, ends) > 0.3 * lengths
        paced &= view.mean_task_s < MAX_GAP_S
        # One pipe carries all large messages, and its writer pauses while a lane reads.
        is_moving = view.between(view.losses.series("bytes"), starts, ends) > _MOSTLY_MOVING * lengths
        paced |= is_moving & (overhead > _FEEDING * lengths)
        overhead = np.where(paced, np.maximum(overhead, lengths - own), overhead)
    scale = np.minimum((lengths - restart) / np.maximum(own + overhead, 1e-9), 1)
    own, overhead = movable * scale, overhead * scale
    rest = lengths - own - overhead - restart if alone else 0 * own
    columns = (own, overhead * byte_share, overhead * (1 - byte_share), restart, rest)
    return [Serial(*map(float, row)) for row in zip(*columns, strict=True)]


def _shares(view: View, spans: list[Span], within: Array, total: float) -> dict[str, float]:
    losses, spill = view.losses, min(view.spill_s, view.total("io"))
    proxies = min(sum(p.seconds for p in view.run.payloads if p.kind == "proxy" and p.from_worker), total)
    messages = max(float((view.states["serialize"] + view.states["transfer"]) @ within) - proxies, 0.0)
    borrowing = waits_to_borrow(view)
    behind_gil = view.total("lock_wait") * losses.held_back  # The lock's holder waits for the GIL.
    locked = view.total("lock_wait") - behind_gil
    inside = {
        "compute": view.total("compute"),
        "io": view.total("io") - spill,
        "lock": locked + (float(borrowing.lost.sum()) * view.peak_lanes if borrowing else 0.0),
        "gil": view.total("gil_wait") + behind_gil,
        "queued": view.total("cpu_wait", "other"),
    }
    scale = min((total - proxies) / max(sum(inside.values()), 1e-9), 1.0)
    seconds = {name: value * scale for name, value in inside.items()}
    seconds.update(
        proxy=proxies,
        waiting=total - proxies - sum(seconds.values()),
        spill=spill + float(view.gauge("paused").sum()),
        bytes=messages * losses.byte_share,
        dispatch=messages * (1 - losses.byte_share),
        restart=_restarting_s(view, spans, within, total),
        crowded=min(float(losses.series("crowded") @ within) * view.parallelism, seconds["queued"]),
    )
    return {name: value / total for name, value in seconds.items()}


def _restarting_s(view: View, spans: list[Span], within: Array, task_s: float) -> float:
    """What lanes lose to new workers while a round runs. The time between rounds is counted apart."""
    again = repeated_startup(view)
    if not again.any():
        return 0.0
    seconds = float(view.states["startup"] @ within)
    if len(view.run.workers) > MIN_GENERATIONS * view.peak_lanes * len(spans):
        # Workers are replaced in the middle of a round, so a lane also waits from one's end to the next one's start.
        seconds = max(seconds, float(again @ within) * view.parallelism)
    # Rounds that are closer than a bucket share theirs with the starts in between.
    spare_s = view.peak_lanes * sum(end - start for start, end in spans) - task_s
    return max(min(seconds, spare_s), 0.0)


def _gap(tasks: list[Task], explained_s: float) -> float:
    ends: dict[tuple[int, int], float] = {}
    gaps: list[float] = []
    for task in tasks:
        if (task.worker, task.lane) in ends:
            gaps.append(task.start - ends[task.worker, task.lane])
        ends[task.worker, task.lane] = task.end
    quick = sorted(gaps)[: len(gaps) // 2 + 1]
    return min(max(median(quick) - explained_s, 0.0), MAX_GAP_S) if quick else 0.0
