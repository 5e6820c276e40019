"""One run as arrays over time, and the questions that many analyzers ask of it."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from diagnose.analyzers.engines import api_of, profile_in_use, profile_of
from diagnose.analyzers.engines.profile import Profile
from diagnose.analyzers.timeline.graph import Graph
from diagnose.analyzers.timeline.nesting import Nesting, nesting_of
from diagnose.analyzers.timeline.series import Array, Span, bucket_count, summed
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import (
    STATES,
    Run,
    Series,
    State,
    Submission,
    Task,
    TaskGroup,
    Thread,
    Worker,
    queued_per_cpu_s,
)
from diagnose.recording.place import NAMELESS_FILE, Place

_HELD_SHARE = 0.1  # A level of lanes that lasts less of the time is an overlap.
_FAIR_SAMPLE = 0.8  # Of all tasks. The weights of a killed worker's last tasks are lost.
_SLIVER = 0.5  # Of a bucket.
_ROUNDING = 1e-13  # What is left, as a share, where two large sums should cancel.
_NESTED_SHARE = 0.2  # Of a task's time. A briefer use of a pool of its own is a detail of its work.
_MARKED = 0.3  # Of the peak. Less is the blur at the edges of a stretch.


def _held_level(workers: list[Worker], engine: str) -> int:
    """The most lanes at once, leaving out brief overlaps of one pool with the next."""
    steps = sorted(step for w in workers for step in ((w.start, w.threads), (w.end, -w.threads)))
    times, levels = np.array([time for time, _ in steps]), np.cumsum([change for _, change in steps])[:-1]
    main = [worker for worker in workers if worker.engine == engine] or workers
    together = max(worker.start for worker in main) <= min(worker.end for worker in main)
    held = np.diff(times) * (levels > 0)
    order = np.argsort(-levels, kind="stable")
    level = int(levels[order][np.searchsorted(np.cumsum(held[order]), _HELD_SHARE * held.sum())])
    return max(level, sum(worker.threads for worker in main) * together, 1)


def _time_since(moments: Array, edges: Array) -> Array:
    """At each edge, the time that has passed since each earlier moment, summed."""
    ordered = np.sort(moments)
    passed = np.searchsorted(ordered, edges)
    return np.asarray(passed * edges - np.concatenate([[0.0], np.cumsum(ordered)])[passed])


def is_fair_sample(kept: list[Task], count: int) -> bool:
    """Whether the tasks are all there, or stand for all. A baseline, and the first release, keep only the longest."""
    weight = sum(task.weight for task in kept)
    return len(kept) >= count or (weight > len(kept) and weight > _FAIR_SAMPLE * count)


class Timeline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.wall_s = run.job.wall_s
        self.n = bucket_count(run)
        self.edges: Array = np.minimum(np.arange(self.n + 1) * run.bucket_s, self.wall_s)
        self.widths: Array = np.maximum(np.diff(self.edges), 1e-9)

    def sum(self, many: Iterable[Series | None]) -> Array:
        return summed(many, self.n)

    def levels(self, totals: Array) -> Array:
        """A gauge's mean in each bucket, from its sum over the bucket's seconds."""
        levels = totals / self.widths
        # The last reading may end a moment after the run, which in a sliver of a bucket would look like a peak.
        if self.n > 1 and self.widths[-1] < _SLIVER * self.widths[-2]:
            levels[-1] = min(levels[-1], levels[-2])
        return levels

    def state_of(self, owners: Iterable[Worker | Thread], *states: State) -> Array:
        return self.sum(owner.ledger.buckets.get(state) for owner in owners for state in states)

    def alive(self, start: float, end: float) -> Array:
        """The seconds of each bucket that lie between `start` and `end`."""
        return np.diff(np.clip(self.edges, start, max(end, start)))

    def within(self, spans: Iterable[Span]) -> Array:
        """The share of each bucket that lies in `spans`, which must not overlap."""
        return sum((self.alive(*span) for span in spans), np.zeros(self.n)) / self.widths

    def between(self, series: Array, start: Array | float, end: Array | float) -> Array:
        running = np.concatenate([[0.0], np.cumsum(series)])
        return np.asarray(np.interp(end, self.edges, running) - np.interp(start, self.edges, running))

    def spans(self, lost: Array) -> list[Span]:
        """The stretches in which `lost` is marked."""
        rate = lost / self.widths
        steps = np.diff(np.concatenate([[0], rate > _MARKED * rate.max(), [0]]).astype(int))
        pairs = zip(self.edges[np.flatnonzero(steps > 0)], self.edges[np.flatnonzero(steps < 0)], strict=True)
        return [(float(start), float(end)) for start, end in pairs]

    @cached_property
    def workers_by_process(self) -> dict[int, list[Worker]]:
        found: dict[int, list[Worker]] = {}
        for worker in self.run.workers:
            found.setdefault(worker.process, []).append(worker)
        return found

    @cached_property
    def host_cores(self) -> dict[str, float]:
        """Usable cores on each host where workers run."""
        used = {self.run.processes[worker.process].host for worker in self.run.workers}
        hosts = [host for host in self.run.hosts if host.name in used] or self.run.hosts[-1:]
        return {host.name: host.cores for host in hosts}

    @cached_property
    def cores(self) -> float:
        return sum(self.host_cores.values()) or 1.0

    @cached_property
    def host_lanes(self) -> dict[str, Array]:
        """Lane-seconds alive in each bucket, by host."""
        lanes: dict[str, Array] = {}
        for worker in self.run.workers:
            host = self.run.processes[worker.process].host
            lanes[host] = lanes.get(host, 0.0) + self.alive(worker.start, worker.end) * worker.threads
        return lanes

    @cached_property
    def lanes(self) -> Array:
        return sum(self.host_lanes.values(), np.zeros(self.n)) - self._lent

    @cached_property
    def nesting(self) -> Nesting | None:
        found = nesting_of(self.run)
        if found is None or found.is_work_inside:
            return found
        is_marked = self._waits_in_tasks(found).sum() > _NESTED_SHARE * self.during(found.outer_tasks).sum()
        return found if is_marked else None

    def _waits_in_tasks(self, nesting: Nesting) -> Array:
        outer = nesting.outer_workers
        at_work = self.state_of(outer, *(state for state in STATES if state != "queue_wait"))
        return np.asarray(np.clip(self.during(nesting.outer_tasks) - at_work, 0, self.state_of(outer, "queue_wait")))

    @cached_property
    def _lent(self) -> Array:
        """A lane whose task waits for a pool of its own is not idle. That pool's lanes stand in for it."""
        return self._waits_in_tasks(self.nesting) if self.nesting else np.zeros(self.n)

    @cached_property
    def main_lanes(self) -> int:
        """Where pools are nested, the lanes of the level that does most of the work."""
        return _held_level(self._main_workers, self.engine.name) if self.nesting else self.peak_lanes

    @property
    def _main_workers(self) -> list[Worker]:
        if not self.nesting:
            return self._used_workers
        return self.nesting.inner_workers if self.is_work_inside else self.nesting.outer_workers

    @property
    def is_work_inside(self) -> bool:
        return self.nesting is not None and self.nesting.is_work_inside

    @property
    def pools_at_once(self) -> int:
        """Of the kind that does most of the work."""
        if not (self.nesting and self.is_work_inside) or self.nesting.is_shared:
            return 1
        return _held_level(self.nesting.outer_workers, self.engine.name)

    @cached_property
    def executor_size(self) -> int:
        """The most lanes that an executor was allowed to start; 0 if there is none."""
        return max((process.executor_size or 0 for process in self.run.processes), default=0)

    @cached_property
    def peak_lanes(self) -> int:
        """How many lanes the job had at once, or could have had: an executor starts one only when it needs one."""
        if not self.run.workers:
            return 1
        if self.nesting:
            levels = self.nesting.outer_workers, self.nesting.inner_workers
            return max(_held_level(level, self.engine.name) for level in levels)
        lazy = self.executor_size * self.engine.starts_lanes_lazily
        return max(_held_level(self._used_workers, self.engine.name), min(lazy, math.ceil(self.cores)))

    @cached_property
    def unused_workers(self) -> list[Worker]:
        """Those of an engine that got no task, since the job had another run them."""
        used = {(worker.engine, worker.is_thread) for worker in self.run.workers if worker.tasks != 0}
        if not any(worker.tasks for worker in self.run.workers):
            return []
        busy = {task.worker for task in self.run.tasks if not task.finished}
        used |= {(self.run.workers[index].engine, self.run.workers[index].is_thread) for index in busy}
        return [worker for worker in self.run.workers if (worker.engine, worker.is_thread) not in used]

    @property
    def _used_workers(self) -> list[Worker]:
        unused = set(map(id, self.unused_workers))
        return [worker for worker in self.run.workers if id(worker) not in unused]

    @cached_property
    def parallelism(self) -> float:
        """How many tasks could compute at once."""
        return min(self.peak_lanes, self.cores)

    @cached_property
    def drivers(self) -> list[Thread]:
        """Main threads of the processes that hand out work, the busiest first."""
        mains = [thread for thread in self.threads_in("driver") if thread.role == "main"]
        submitters = {entry.process for entry in self.run.submissions}
        # One that only starts another driver, and waits for it, is a launcher.
        submitters -= self._launchers(submitters)
        mains = [thread for thread in mains if thread.process in submitters] or mains
        return sorted(mains, key=lambda thread: -(thread.cpu_s or 0.0))

    def _launchers(self, submitters: set[int]) -> set[int]:
        processes = {index: self.run.processes[index] for index in submitters}
        parents = {process.parent_pid for process in processes.values() if process.role == "driver"}
        handing_out = {entry.process for entry in self.run.submissions if not entry.starts_workers}
        return {index for index, process in processes.items() if process.pid in parents} - handing_out

    @cached_property
    def without_driver(self) -> Array:
        """Before the driver's first line and after its last, the interpreter starts and exits."""
        if not self.drivers:
            return np.zeros(self.n)
        return self.widths - self.alive(min(t.start for t in self.drivers), max(t.end for t in self.drivers))

    @property
    def others_cpu_s(self) -> float:
        """Of the processes that have no role in an engine, such as programs that the job runs."""
        return sum(process.cpu_s or 0.0 for process in self.run.processes if process.role == "other")

    @property
    def unlisted_cpu_s(self) -> float:
        """The part of that which no ledger holds, since it is not known which thread started them."""
        return max(self.others_cpu_s - sum(program.cpu_s for program in self.run.programs), 0.0)

    @property
    def others_slowdown(self) -> float:
        """How many seconds those processes took for each second of CPU time, as they waited for a core."""
        return 1 + queued_per_cpu_s([process for process in self.run.processes if process.role == "other"])

    def threads_in(self, *roles: str) -> list[Thread]:
        """Threads of the processes that have one of `roles`."""
        return [thread for thread in self.run.threads if self.run.processes[thread.process].role in roles]

    @cached_property
    def couriers(self) -> list[Thread]:
        """The driver's threads that send tasks and receive results. They run the job's generators and callbacks."""
        return [thread for thread in self.threads_in("driver") if thread.role in ("feeder", "collector")]

    @cached_property
    def lane_owners(self) -> list[Worker] | list[Thread]:
        """The workers; in a job that has none, the driver is the one lane."""
        return self.run.workers or self.drivers

    @cached_property
    def states(self) -> dict[State, Array]:
        states = {state: self.state_of(self.lane_owners, state) for state in STATES}
        states["queue_wait"] -= self._lent
        return states

    def total(self, *states: State) -> float:
        return sum(owner.ledger.totals.get(state, 0.0) for state in states for owner in self.lane_owners)

    @cached_property
    def cpu(self) -> Array:
        """CPU time of all the job's processes."""
        return self.sum(process.cpu for process in self.run.processes)

    @cached_property
    def busy_lanes(self) -> Array:
        """Lane-seconds that went neither to starting nor to waiting for work."""
        return self.lanes - self.states["queue_wait"] - self.states["startup"]

    def gauge(self, name: str) -> Array:
        return self.sum(worker.gauges.get(name) for worker in self.run.workers)

    def counter(self, name: str) -> float:
        return sum(worker.counters.get(name, 0.0) for worker in self.run.workers)

    @cached_property
    def spill_s(self) -> float:
        """All lanes of a worker wait while it spills."""
        return sum(worker.counters.get("spill_s", 0.0) * worker.threads for worker in self.run.workers)

    def during(self, tasks: Iterable[Task]) -> Array:
        """The task-seconds in each bucket."""
        spans = np.array([(task.start, max(task.end, task.start)) for task in tasks]).reshape(-1, 2)
        starts, ends = spans.T
        seconds = np.diff(_time_since(starts, self.edges) - _time_since(ends, self.edges))
        return np.where(seconds > _ROUNDING * self.wall_s * len(spans), seconds, 0.0)

    @cached_property
    def own_tasks(self) -> list[Task]:
        return [task for task in self.run.tasks if not self.run.groups[task.group].foreign]

    @cached_property
    def tasks_by_group(self) -> dict[int, list[Task]]:
        by_group: dict[int, list[Task]] = {}
        for task in self.own_tasks:
            by_group.setdefault(task.group, []).append(task)
        return by_group

    @cached_property
    def groups(self) -> list[TaskGroup]:
        """The job's own task groups, those with the most time first. Last come those that wait for others."""
        inner = self.nesting.inner_groups if self.nesting and self.is_work_inside else ()
        own = [(index, group) for index, group in enumerate(self.run.groups) if group.count and not group.foreign]
        return [group for _, group in sorted(own, key=lambda pair: (pair[0] not in inner, -pair[1].total_s))]

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.run)

    @property
    def few_partitions(self) -> int:
        """With no more than these, some lane has none."""
        return math.ceil(self.parallelism) - 1

    @property
    def main_place(self) -> Place | None:
        """The line that submitted the most work."""
        return self.groups[0].place if self.groups else None

    @property
    def commonest_group(self) -> TaskGroup:
        """Ask only a view that has groups."""
        return max(self.groups, key=lambda group: group.count)

    @cached_property
    def task_count(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def has_worker_per_task(self) -> bool:
        return self.peak_lanes < self.task_count <= len(self.run.workers)

    @cached_property
    def task_s(self) -> float:
        return sum(group.total_s for group in self.groups)

    @property
    def mean_task_s(self) -> float:
        return self.task_s / max(self.task_count, 1)

    def tasks_outlast(self, seconds: float) -> bool:
        """Also true where tasks ran but could not be counted, or none has ended since we attached."""
        if self.task_count:
            return self.mean_task_s > seconds
        uncounted = (worker.tasks is None and profile_of(worker.engine).has_tasks for worker in self.run.workers)
        return self.run.job.mode == "attach" or any(uncounted)

    @cached_property
    def engine(self) -> Profile:
        """The engine whose workers lived longest."""
        lives = Totals.of((each.engine, (each.end - each.start) * each.threads) for each in self._main_workers)
        apis = {entry.api for entry in self.submissions if entry.place == self.main_place}
        return profile_in_use(max(lives, key=lambda engine: lives[engine], default=""), apis)

    @cached_property
    def uses_threads(self) -> bool:
        """Whether lanes share a process, and so its GIL."""
        main = [worker for worker in self._main_workers if worker.engine == self.engine.name]
        return any(worker.is_thread or worker.threads > 1 for worker in main)

    @cached_property
    def submissions(self) -> list[Submission]:
        """Lines that hand out work. What workers put on queues is results, unless nobody else sends anything."""
        entries = [entry for entry in self.run.submissions if not entry.starts_workers and entry.place]
        return [entry for entry in entries if self.run.processes[entry.process].role != "worker"] or entries

    @property
    def whole_cores(self) -> int:
        return max(int(self.cores), 1)

    @property
    def waits_more_than_computes(self) -> bool:
        """On disk, network or sleep."""
        return self.total("io") > self.total("compute")

    @property
    def call_count(self) -> int:
        """Of the calls that hand out work."""
        return sum(entry.calls for entry in self.submissions)

    def calls_at(self, place: Place | None) -> int:
        return sum(entry.calls for entry in self.submissions if entry.place == place)

    @property
    def only_sends_messages(self) -> bool:
        """The job uses queues and pipes of its own, and no pool or cluster."""
        return all(api_of(entry.api).sends_messages for entry in self.submissions)

    @cached_property
    def pool_starts(self) -> list[Submission]:
        return [entry for entry in self.run.submissions if entry.starts_workers and entry.place]

    def remembered(self, kind: str, fact: str) -> float:
        """The sum of a fact over the events that a cluster remembers from before the watch."""
        amounts = (event.facts.get(fact) for event in self.run.events if event.history and event.kind == kind)
        return sum(amount for amount in amounts if isinstance(amount, int | float))

    def submit_place(self, task_name: str | None) -> Place | None:
        return next((group.place for group in self.run.groups if group.name == task_name), None)

    @cached_property
    def submission_times(self) -> list[float]:
        """Of all calls, in order."""
        return sorted(time for entry in self.run.submissions for time in entry.times)

    def submitted_before(self, time: float) -> Submission | None:
        earlier = [(max(ts), i) for i, s in enumerate(self.submissions) if (ts := [t for t in s.times if t <= time])]
        return self.submissions[max(earlier)[1]] if earlier else None

    def stack(self, index: int | None) -> list[Place]:
        """Outermost first."""
        return [] if index is None else [self._frames[frame] for frame in self.run.stacks[index]]

    @cached_property
    def _frames(self) -> list[Place]:
        """Where the script is at hand, code sent by value that was not found in it is a library's."""

        def is_librarys(place: Place) -> bool:
            may_be_in_a_cell = place.function.startswith("<") and self.run.job.mode != "run"
            return place.file == NAMELESS_FILE and bool(self.run.sources) and not may_be_in_a_cell

        return [Place(each.file, each.line, each.function) if is_librarys(each) else each for each in self.run.frames]

    def source(self, place: Place | None) -> str:
        return self.run.text_at(place) if place else ""
