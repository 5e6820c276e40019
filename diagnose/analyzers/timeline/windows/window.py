"""A stretch of a run as a run of its own, so that any analyzer can be asked about it."""

import math
from collections import Counter, defaultdict
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.timeline.timeline import Timeline, is_fair_sample
from diagnose.analyzers.timeline.windows import untimed
from diagnose.analyzers.timeline.windows.loop_window import loop_within
from diagnose.analyzers.timeline.windows.spliced import Rebucketing, Spliced
from diagnose.recording.loops import Solver
from diagnose.recording.memory import Gc
from diagnose.recording.model import (
    STATES,
    Consumer,
    Ledger,
    Payload,
    Process,
    Program,
    Run,
    Sample,
    Series,
    Submission,
    Task,
    TaskErrors,
    TaskGroup,
    Thread,
    Worker,
)

Owner = TypeVar("Owner", Worker, Thread)
Timed = TypeVar(
    "Timed", Worker, Thread, Process, TaskGroup, TaskErrors, Submission, Payload, Solver, Consumer, Program, Gc
)


def window(run: Run, start: float, end: float) -> Run:
    """What was seen of `run` between two of its times. The result's clock begins at `start`."""
    start, end = max(start, 0.0), min(end, run.job.wall_s)
    if not start < end:
        raise ValueError("the window is empty, or lies outside the run")
    spliced = Spliced([(start, end)])
    return splice(run, spliced, workers_alive(run, spliced))


def workers_alive(run: Run, spliced: Spliced) -> list[int]:
    return [index for index, worker in enumerate(run.workers) if spliced.overlap(worker.start, worker.end)]


def splice(run: Run, spliced: Spliced, workers: list[int]) -> Run:
    """Some stretches of `run` and some of its workers, with all else left out."""
    if spliced.length == run.job.wall_s:
        return run
    return _Window(Timeline(run), spliced).cut(workers)


class _Window:
    def __init__(self, whole: Timeline, spliced: Spliced) -> None:
        self.whole, self.spliced = whole, spliced
        self.start, self.end = spliced.starts[0], spliced.ends[-1]
        self.clock, self.overlap = spliced.clock, spliced.overlap
        self.time_share = spliced.length / whole.wall_s
        self.rebucket = Rebucketing(spliced, whole.edges, whole.run.bucket_s)
        self.task_ends: defaultdict[int, list[float]] = defaultdict(list)
        for task in whole.run.tasks:
            if task.finished:
                self.task_ends[task.worker].append(task.end)

    def cut(self, alive: list[int]) -> Run:
        run = self.whole.run
        job = replace(run.job, wall_s=self.spliced.length, started_at=run.job.started_at + self.start)
        if self.end < run.job.wall_s:
            job = replace(job, exit_code=None, ended_by=None)
        renumbered: dict[int | None, int] = {old: new for new, old in enumerate(alive)}
        tasks = [
            replace(self.task(task), worker=renumbered[task.worker])
            for task in run.tasks
            if task.worker in renumbered and self.has_part_of(task)
        ]
        events = [
            replace(event, time=self.moment(event.time), worker=renumbered.get(event.worker))
            for event in run.events
            if self.holds(event.time)
        ]
        losses = [replace(loss, time=self.clock(loss.time)) for loss in run.loops.losses if self.holds(loss.time)]
        loops = [loop for loop in (loop_within(each, self.spliced) for each in run.loops.loops) if loop.calls]
        part = replace(
            run,
            job=job,
            processes=[self.process(process) for process in run.processes],
            workers=[self.worker(index) for index in alive],
            threads=[self.timed(self.owner(each), each) for each in run.threads if self.overlap(each.start, each.end)],
            groups=[self.group(index) for index in range(len(run.groups))],
            tasks=tasks,
            task_errors=[self.timed(each, each) for each in run.task_errors],
            submissions=[self.submission(entry) for entry in run.submissions],
            consumers=[self.timed(each, each) for each in run.consumers],
            programs=[self.timed(each, each) for each in run.programs],
            gauges={name: self.series(series) for name, series in run.gauges.items()},
            events=events,
            loops=replace(run.loops, loops=loops, losses=losses),
        )
        part = untimed.apportion_run(part, run)
        part.payloads = [payload for payload in map(self.timed, part.payloads, run.payloads) if payload.count]
        part.loops.solvers = [*map(self.timed, part.loops.solvers, run.loops.solvers)]
        return part

    def timed(self, estimate: Timed, whole: Timed) -> Timed:
        """`estimate`, with each total that was recorded over time cut from `whole` instead."""
        part = replace(estimate, over_time={name: self.series(series) for name, series in whole.over_time.items()})
        for name, series in whole.over_time.items():
            field, _, entry = name.partition(".")
            total, share = getattr(whole, field, None), self.share(series, 0.0)
            if isinstance(total, dict) and entry in total:
                setattr(part, field, {**getattr(part, field), entry: total[entry] * share})
            elif isinstance(total, int):
                setattr(part, field, round(total * share))
            elif isinstance(total, float):
                setattr(part, field, total * share)
        return part

    def holds(self, time: float) -> bool:
        """What happened before or after the run belongs to its first or last window."""
        is_before, is_after = time < 0 == self.start, time >= self.end == self.whole.wall_s
        return is_before or is_after or self.spliced.holds(time)

    def moment(self, time: float) -> float:
        """As `clock`, but what lies before or after the window stays there."""
        return self.clock(time) + min(time - self.start, 0.0) + max(time - self.end, 0.0)

    def life_share(self, life: Worker | Thread | Process) -> float:
        return self.overlap(life.start, life.end) / max(life.end - life.start, 1e-9)

    def share(self, series: Series | None, otherwise: float) -> float:
        """How much of a series lies in the window. Totals are cut by this, since they are more exact than it."""
        if series is None:
            return otherwise
        inside = self.rebucket.inside[series.first :]
        values = np.frombuffer(series.data, "<f4")[: len(inside)]
        total = float(values.sum(dtype=float))
        return min(max(float(values @ inside[: len(values)]) / total, 0.0), 1.0) if 0 < total < math.inf else otherwise

    def series(self, series: Series) -> Series:
        values = self.rebucket(self.whole.sum([series]))
        return Series(0, values.astype("<f4").tobytes())

    def process(self, process: Process) -> Process:
        """All are kept, with no lifetime if need be, since much refers to them by index."""
        cpu_share = self.share(process.cpu, self.life_share(process))
        part = replace(process, start=self.clock(process.start), end=self.clock(process.end))
        part.cpu, part.rss = self.series(process.cpu), self.series(process.rss)
        if process.memory:
            levels_by_name = {name: self.series(series) for name, series in process.memory.levels.items()}
            holders = [replace(each, time=self.moment(each.time)) for each in process.memory.holders]
            part.memory = replace(process.memory, levels=levels_by_name, holders=holders)
        if process.gc:
            part.gc = self.timed(process.gc, process.gc)
        if process.rss.data:
            levels = self.whole.levels(self.whole.sum([process.rss]))
            part.peak_rss_bytes = int(levels[self.rebucket.inside > 0].max()) or None
        if not self.holds(process.end):
            part.exit_code, part.raw_exit_code, part.exited_abruptly = None, None, False
        if process.asked_to_end_at is not None:
            part.asked_to_end_at = self.moment(process.asked_to_end_at)
        return self.timed(untimed.apportion(part, cpu_share), process)

    def ledger(self, ledger: Ledger, life_share: float) -> Ledger:
        totals = {state: s * self.share(ledger.buckets.get(state), life_share) for state, s in ledger.totals.items()}
        # A bucket's seconds are taken as spread evenly, even where a life ends in it. The sum must still be exact.
        scale = life_share * sum(ledger.totals.values()) / max(sum(totals.values()), 1e-9)
        buckets = {state: self.series(series) for state, series in ledger.buckets.items()}
        return Ledger({state: seconds * scale for state, seconds in totals.items()}, buckets)

    def owner(self, owner: Owner) -> Owner:
        part = replace(owner, start=self.clock(owner.start), end=self.clock(owner.end))
        part.ledger = self.ledger(owner.ledger, self.life_share(owner))
        shares = {state: untimed.state_share(state, part.ledger, owner.ledger) for state in STATES}
        samples = (self.sample(sample, shares[sample.state]) for sample in owner.samples)
        part.samples = [sample for sample in samples if sample and sample.seconds]
        if owner.cpu_s:
            part.cpu_s = owner.cpu_s * shares["compute"]
        if owner.end > self.end:
            part.last_stack = part.last_state = None
        return part

    def sample(self, sample: Sample, state_share: float) -> Sample | None:
        if sample.when is None:
            return replace(sample, seconds=sample.seconds * state_share)
        share = self.share(sample.when, 0.0)
        return replace(sample, seconds=sample.seconds * share, when=self.series(sample.when)) if share else None

    def worker(self, index: int) -> Worker:
        worker = self.whole.run.workers[index]
        part = self.owner(worker)
        part.gauges = {name: self.series(series) for name, series in worker.gauges.items()}
        part = self.timed(untimed.apportion(part, untimed.state_share("compute", part.ledger, worker.ledger)), worker)
        ends = self.task_ends[index]
        if len(ends) == worker.tasks:
            part.tasks = sum(map(self.spliced.holds_end, ends))
        return part

    def has_part_of(self, task: Task) -> bool:
        if task.start >= self.end or task.end <= self.start:
            return False
        return self.spliced.holds_end(task.end) or self.overlap(task.start, task.end) > 0

    def task(self, task: Task) -> Task:
        finished = task.finished and self.spliced.holds_end(task.end)
        return replace(task, start=self.clock(task.start), end=self.clock(task.end), finished=finished)

    def group(self, index: int) -> TaskGroup:
        """A task is counted where it ends, and its time where it is spent."""
        group = self.whole.run.groups[index]
        part = replace(group, finished=self.series(group.finished))
        kept = [task for task in self.whole.tasks_by_group.get(index, []) if task.finished]
        if len(kept) < group.count and is_fair_sample(kept, group.count):
            return self.sampled_group(self.timed(part, group), group, kept)
        if not kept or len(kept) < group.count:
            return self.timed(untimed.apportion(part, self.share(group.finished, self.time_share)), group)
        part = self.timed(part, group)
        spent = [self.overlap(task.start, task.end) for task in kept]
        ended = [task.end - task.start for task in kept if self.spliced.holds_end(task.end)]
        part.count, part.max_s = len(ended), max(spent)
        part.total_s = group.total_s * sum(spent) / max(sum(task.end - task.start for task in kept), 1e-9)
        part.items = round(group.items * len(ended) / len(kept))
        part.durations = dict(Counter(math.frexp(max(seconds, 1e-9))[1] for seconds in ended))
        return part

    def sampled_group(self, part: TaskGroup, group: TaskGroup, kept: list[Task]) -> TaskGroup:
        """Single tasks have exact times, so even a sample of them cuts more sharply than sums over time."""
        inside = sum(task.weight for task in kept if self.spliced.holds_end(task.end))
        spent = sum(self.overlap(task.start, task.end) * task.weight for task in kept)
        counted = untimed.apportion(group, inside / sum(task.weight for task in kept))
        part.count, part.items, part.durations = counted.count, counted.items, counted.durations
        part.total_s = group.total_s * spent / max(sum((task.end - task.start) * task.weight for task in kept), 1e-9)
        return part

    def submission(self, entry: Submission) -> Submission:
        """A call from before the window may have handed out its tasks, so each line is kept, if with no calls."""
        times = [self.moment(time) for time in entry.times if self.holds(time)]
        part = replace(entry, times=times)
        if not entry.calls or len(entry.times) < entry.calls:
            return self.timed(untimed.apportion(part, self.time_share), entry)
        # The times of single calls are finer than any bucket.
        by_calls = untimed.apportion(part, len(times) / len(entry.times))
        return replace(self.timed(by_calls, entry), calls=by_calls.calls, tasks=by_calls.tasks)
