"""What it costs to make the items of a loop that takes them from a loader, and how fast the loop could go."""

from statistics import median

import numpy as np
from msgspec import Struct

from diagnose.analyzers.engines import is_engine_code
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Consumer, Sample, State, Thread, Worker

_BLOCKED: tuple[State, ...] = ("io", "lock_wait")
_HANDOVER_S = 0.0006  # What the loop itself pays to take a small item from another process.
_MOSTLY = 0.5


class Loading(Struct, frozen=True):
    """All seconds are those of the stretches in which the loop ran."""

    consumer: Consumer
    share: Array
    """Of each bucket, in which the loop ran."""
    waits: Array
    stacks: Totals[tuple[int, State]]
    """Where the items are made."""
    making_cpu_s: float
    making_blocked_s: float
    making_queued_s: float
    sending_s: float
    """The workers' helper threads pack the items."""
    item_s: list[float]
    """What each item took a worker."""
    using_cpu_s: float
    using_queued_s: float
    native_cpu_s: float
    """Of the threads that a math library runs for the loop."""

    @property
    def loop_s(self) -> float:
        return self.consumer.wait_s + self.consumer.work_s

    @property
    def making_s(self) -> float:
        return self.making_cpu_s + self.making_blocked_s

    @property
    def steady_wait_s(self) -> float:
        """The wait that workers which are never restarted would leave."""
        return self.consumer.wait_s - self.restarts_s

    @property
    def restarts(self) -> int:
        consumer = self.consumer
        starts = consumer.loaders if consumer.persistent else consumer.passes
        return max(starts - 1, 0) if consumer.producers else 0

    @property
    def restarts_s(self) -> float:
        """The start and end of each pass but the first. A pass must wait for its first item in any case."""
        consumer = self.consumer
        each_s = consumer.restart_s / max(consumer.passes, 1) - median(self.item_s or [0.0])
        return max(each_s, 0.0) * self.restarts

    @property
    def producers_busy(self) -> float:
        available_s = max(self.consumer.producers, 1) * (self.loop_s - self.restarts_s)
        return (self.making_s + self.making_queued_s) / max(available_s, 1e-9)

    def loop_s_with(self, producers: int, cores: float) -> float:
        """The slowest of the loop's own work, the workers, and the cores sets the pace."""
        consumer = self.consumer
        if not producers:
            return consumer.work_s + self.making_s
        handover_s = consumer.receive_s if consumer.producers else _HANDOVER_S * consumer.items
        # A math library's threads also spin while they wait, so only so much of their time is work.
        native_s = min(self.native_cpu_s, (cores - 1) * self.using_cpu_s)
        cpu_s = self.making_cpu_s + self.using_cpu_s + native_s + handover_s
        first_items_s = consumer.passes * self.making_s / max(consumer.items, 1)
        return max(consumer.work_s + handover_s + first_items_s, self.making_s / producers, cpu_s / cores)


def loadings(view: Timeline) -> list[Loading]:
    consumers = [each for each in view.run.consumers if each.wait_s + each.work_s > 0]
    return [_loading(view, each) for each in sorted(consumers, key=lambda each: -each.wait_s)]


def _loading(view: Timeline, consumer: Consumer) -> Loading:
    run, process = view.run, view.run.processes[consumer.process]
    waits = view.sum([consumer.over_time.get("wait_s")])
    share = ratio(waits + view.sum([consumer.over_time.get("work_s")]), view.widths)
    everyone: list[Worker | Thread] = [*run.workers, *(thread for thread in run.threads if thread.role == "main")]
    takers = [owner for owner in everyone if owner.process == consumer.process]
    in_loader = _seconds_by_stack(view, [s for owner in takers for s in owner.samples if _is_in_loader(view, s)], share)
    own = Totals.of((state, seconds) for (_, state), seconds in in_loader.items())
    children = {index for index, each in enumerate(run.processes) if each.parent_pid == process.pid}
    producers = {i: each for i, each in enumerate(run.workers) if each.process in children and consumer.producers}

    def seconds(owners: list[Worker] | list[Worker | Thread], *states: State) -> float:
        return float(view.state_of(owners, *states) @ share)

    if consumer.producers:
        workers = list(producers.values())
        stacks = _seconds_by_stack(view, [sample for worker in workers for sample in worker.samples], share)
        making = [seconds(workers, *states) for states in (["compute"], _BLOCKED, ["cpu_wait", "gil_wait", "other"])]
    else:
        # The clock around each wait is exact. Samples only divide it.
        stacks, scale = in_loader, consumer.wait_s / max(sum(own.values()), 1e-9)
        blocked_s, queued_s = (own["io"] + own["lock_wait"]) * scale, own["cpu_wait"] * scale
        making = [consumer.wait_s - blocked_s - queued_s, blocked_s, queued_s]
    tasks = [task for task in run.tasks if task.worker in producers]
    middles = np.searchsorted(view.edges[1:-1], [(task.start + task.end) / 2 for task in tasks])
    return Loading(
        consumer=consumer,
        share=share,
        waits=waits,
        stacks=stacks,
        making_cpu_s=making[0],
        making_blocked_s=making[1],
        making_queued_s=making[2],
        sending_s=float(view.sum(w.over_time.get("background_s.serialize") for w in producers.values()) @ share),
        item_s=[task.end - task.start for task, at in zip(tasks, middles, strict=True) if share[at] > _MOSTLY],
        using_cpu_s=min(max(seconds(takers, "compute") - own["compute"], 0.0), consumer.work_s),
        using_queued_s=max(seconds(takers, "cpu_wait") - own["cpu_wait"], 0.0),
        native_cpu_s=float(view.sum([process.over_time.get("native_cpu_s")]) @ share),
    )


def _is_in_loader(view: Timeline, sample: Sample) -> bool:
    return any(place.function == "__next__" and is_engine_code(place) for place in view.stack(sample.stack))


def _seconds_by_stack(view: Timeline, samples: list[Sample], share: Array) -> Totals[tuple[int, State]]:
    """A sample that has lost its times counts in full."""
    return Totals.of(
        ((sample.stack, sample.state), float(view.sum([sample.when]) @ share) if sample.when else sample.seconds)
        for sample in samples
    )
