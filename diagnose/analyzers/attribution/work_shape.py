"""Why too few tasks were ready: one task far longer than its peers, work tied to one worker, or a narrow graph."""

import math
from statistics import median

import numpy as np
from msgspec import Struct

from diagnose.analyzers.attribution.losses import Losses
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.graph import main_part
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Task, TaskGroup

STRAGGLER_FACTOR = 3.0  # Tasks of one kind commonly differ by a factor of two.
_UNEVEN_SPLIT_FACTOR = 2.0  # With one task for each worker, they were meant to be equal.
_ITEMS_PER_LANE = 2  # With fewer, the work is too narrow however it is chunked.
_NO_PAUSE = 0.85  # Even a full queue leaves gaps between tasks.
_SHORTEST_STRAGGLER_S = 0.02  # The system can hold up any task for this long.
_MOST_STRAGGLERS = 500  # Each takes a pass over the timeline.
MOST_EXAMINED = 20  # Each takes a pass over all tasks.
_FEWEST_HOARDED = 8  # Fewer tasks can land on one worker by chance.
_HOARDING_FACTOR = 2.5  # A worker that got the short tasks also runs more than its peers.
_MAIN_GROUPS = 3  # A chain among lesser tasks does not set the pace.
_FEWEST_LINKS = 4  # A shorter path is the steps of one pipeline: read, work, sum.
_CHAIN_FACTOR = 1.25  # Over the time that the work would take if it were spread evenly.
_FEWEST_ROUNDS = 4  # Fewer calls are steps of the job.
_DWARFED = 0.5  # Moving the tasks behind it would gain less than splitting it.


class Shape(Struct, frozen=True):
    """The wall time lost to the shape of the work, in three parts."""

    stragglers: list[Task]
    peer_s: float
    straggling: Array
    hoarder: int | None
    """The one worker of a pool that was given nearly all the work."""
    hoarded: Array
    """By that worker, or by a cluster's worker at which tasks piled up."""
    narrow: Array


def _stragglers(view: Timeline) -> tuple[list[Task], float]:
    """The longest first, and the time of a typical peer of that one."""
    found: list[tuple[Task, float]] = []
    for index, tasks in view.tasks_by_group.items():
        if len(tasks) < 2:
            continue
        peer_s = _peer_s(view.run.groups[index], tasks)
        is_even_split = view.run.groups[index].count == view.peak_lanes == view.task_count
        factor = _UNEVEN_SPLIT_FACTOR if is_even_split else STRAGGLER_FACTOR
        found += [(task, peer_s) for task in _far_longer(tasks, peer_s, factor)]
    known = {id(task) for task, _ in found}
    found += [(task, 0.0) for task in _lone_tasks(view) if id(task) not in known]
    found.sort(key=lambda pair: pair[0].start - pair[0].end)
    return [task for task, _ in found[:_MOST_STRAGGLERS]], found[0][1] if found else 0.0


def _far_longer(tasks: list[Task], peer_s: float, factor: float = STRAGGLER_FACTOR) -> list[Task]:
    return [task for task in tasks if task.end - task.start > max(factor * peer_s, _SHORTEST_STRAGGLER_S)]


def _peer_s(group: TaskGroup, kept: list[Task]) -> float:
    """The time of a typical task. Where only a sample was kept, the mean of all but the long ones."""
    if len(kept) >= group.count:
        return median(sorted(task.end - task.start for task in kept)[:-1])
    but_longest_s = max(group.total_s - group.max_s, 0.0) / max(group.count - 1, 1)
    return min(but_longest_s, mean_without(_far_longer(kept, but_longest_s), group.total_s, group.count))


def mean_without(long: list[Task], total_s: float, count: int) -> float:
    """Of `count` tasks that took `total_s`. One that has not ended is in neither figure."""
    ended = [task.end - task.start for task in long if task.finished]
    return max(total_s - sum(ended), 0.0) / max(count - len(ended), 1)


def _lone_tasks(view: Timeline) -> list[Task]:
    """They have no peers, since a line has put all the data in fewer partitions than there are lanes."""
    by_step: dict[tuple[int, str, int], list[Task]] = {}
    for task in view.own_tasks:
        if task.end - task.start > _SHORTEST_STRAGGLER_S and (part := main_part(task)):
            by_step.setdefault((part.operation, part.kind, task.group), []).append(task)
    lone = []
    for (index, kind, group), tasks in by_step.items():
        # A shuffle has several kinds of task for each partition.
        parts = (part for task, part in view.graph.parts[index] if task.group == group)
        made = sum(part.kind == kind and not part.is_repeat for part in parts)
        if made <= view.few_partitions and view.graph.narrowed_at(index, view.few_partitions) is not None:
            lone += tasks
    return lone


def busiest_actor(view: Timeline) -> TaskGroup | None:
    """The task that made it, if most of the work is calls of an actor. Those are named `Class.method`."""
    owner, is_method, _ = view.groups[0].name.partition(".") if view.groups else ("", "", "")
    return next((group for group in view.run.groups if is_method and group.name == owner), None)


def _home_of_actor(view: Timeline) -> int | None:
    if not busiest_actor(view):
        return None
    used = {task.worker for task in view.own_tasks if view.run.groups[task.group] is view.groups[0]}
    return min(used) if len(used) == 1 else None


def _hoarder(view: Timeline) -> int | None:
    """In a pool with one queue nobody can hoard, except by a chunk; with a queue for each worker, one can."""
    workers = view.run.workers
    if len(workers) < 2:
        return None
    if view.engine.has_graph:
        return _home_of_actor(view)
    index = max(range(len(workers)), key=lambda i: workers[i].ledger.totals.get("compute", 0.0))
    if view.groups and view.groups[0].count < view.peak_lanes <= view.groups[0].items / _ITEMS_PER_LANE:
        return index
    # A worker that runs task after task, with no pause, had them waiting.
    own = [task for task in view.run.tasks if task.worker == index]
    peers = [worker.tasks or 0 for i, worker in enumerate(workers) if i != index]
    fed_by_queue = any(api_of(entry.api).sends_messages for entry in view.submissions) or not view.submissions
    pooled = {name for entry in view.submissions if not api_of(entry.api).sends_messages for name in entry.names}
    fed_by_queue &= not all(view.run.groups[task.group].name in pooled for task in own)
    has_more = (workers[index].tasks or 0) >= _HOARDING_FACTOR * median(peers)
    if not fed_by_queue or len(own) < _FEWEST_HOARDED or not (has_more or _has_own_queues(view)):
        return None
    busy_s = sum((task.end - task.start) * task.weight for task in own)
    return index if busy_s > _NO_PAUSE * (own[-1].end - own[0].start) else None


def _has_own_queues(view: Timeline) -> bool:
    """`inboxes[i % n].put(item)`, or `inbox.put(item)` in a loop over the queues, in the main process."""
    sending = (entry for entry in view.submissions if api_of(entry.api).sends_messages)
    entry = max(sending, key=lambda each: (view.run.processes[each.process].role == "driver", each.calls), default=None)
    statement = statement_at(view.run, entry.place) if entry and entry.calls >= _FEWEST_HOARDED else None
    if not (statement and (call := statement.call("put", "send"))):
        return False
    made = statement.definition(call.receiver)
    return call.receiver.endswith("]") or bool(made and made.node in [loop.node for loop in statement.loops])


def _dwarfs_those_behind(view: Timeline, long: Task) -> bool:
    later = [task for task in view.run.tasks if task.worker == long.worker and task.start > long.start]
    waiting = float(view.between(view.sum([view.run.workers[long.worker].gauges.get("ready")]), long.start, long.end))
    took = long.end - long.start
    return sum(task.end - task.start for task in later[: int(waiting / took) + 1]) < _DWARFED * took


def is_chain(view: Timeline, lanes: float | None = None) -> bool:
    """Whether tasks that need each other's results, one after another, set the pace; or would, on so many `lanes`."""
    if len(view.own_tasks) < view.task_count / 2:  # Most links are missing, and only names are left to go by.
        return any(group.name in group.depends_on for group in view.groups[:_MAIN_GROUPS])
    paths: dict[int | None, tuple[float, int]] = {}
    for task in view.own_tasks:
        seconds, links = max((paths[need] for need in task.needs if need in paths), default=(0.0, 0))
        paths[task.key] = seconds + task.end - task.start, links + 1
    longest_s, links = max(paths.values(), default=(0.0, 0))
    return links >= _FEWEST_LINKS and longest_s > _CHAIN_FACTOR * view.task_s / (lanes or view.parallelism)


def _are_rounds_dealt_evenly(view: Timeline) -> bool:
    """Of three tasks for two lanes, one must wait and one lane must idle. Rare samples make that look like a pile."""
    rounds = view.call_count
    per_lane = view.task_count / max(rounds * view.peak_lanes, 1)
    if rounds < _FEWEST_ROUNDS or not 1 < per_lane < _ITEMS_PER_LANE:
        return False
    return all((worker.tasks or 0) <= rounds * math.ceil(per_lane) * worker.threads for worker in view.run.workers)


def shape_of_work(view: Timeline, losses: Losses) -> Shape:
    lost, piled = losses.series("shape"), losses.series("piled")
    if _are_rounds_dealt_evenly(view):
        lost, piled = lost + piled, 0 * piled
    stragglers, peer_s = _stragglers(view)
    busy = np.minimum(view.busy_lanes, view.widths)
    hoarder = _hoarder(view)
    if hoarder is not None and sum(task.worker == hoarder for task in stragglers) >= _FEWEST_HOARDED:
        stragglers = [task for task in stragglers if task.worker != hoarder]  # Others could have taken some.
    straggling = lost * ratio(view.during(stragglers), busy)
    hoarded = (lost - straggling) * (hoarder is not None)
    # A few short tasks that wait behind a long one are no pile.
    blocking = [task for task in stragglers[:MOST_EXAMINED] if _dwarfs_those_behind(view, task)]
    behind = piled * ratio(view.during(blocking), busy)
    narrow = lost - straggling - hoarded
    return Shape(stragglers, peer_s, straggling + behind, hoarder, hoarded + piled - behind, narrow)
