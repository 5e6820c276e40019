"""What the threads that serve the workers were busy with, bucket by bucket."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec import Struct

from diagnose.analyzers.attribution.causes.pickling_code import is_run_by_pickle
from diagnose.analyzers.engines import is_engine_code, is_engine_thread, package_of, runs_job_inline
from diagnose.analyzers.timeline.own_threads import awaited_threads
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stages.calls import turns
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample, Thread
from diagnose.recording.place import Place

_OWN_STATES = ("compute", "io", "lock_wait")
_COMPILED = 0.9  # Of a line's time. Beside other lines, a library's threads only spin.
_HELPER_AT_WORK = 0.5  # Of a core. A library does parts of each call in one thread.
_MOST_QUEUED = 3  # Per second on a core. A thread that hardly ran would else be stretched without bound.


class DriverWork(Struct, frozen=True):
    """Seconds in each bucket, summed over the driver's threads, a scheduler and managers."""

    serialize: Array
    transfer: Array
    engine: Array
    """Building graphs, scheduling, keeping futures."""
    spinning: Array
    """The thread that watches a pool's workers spins while a result waits behind a callback. That ends with it."""
    startup: Array
    own: Array
    """The job's own code, on or off the core."""
    own_cpu: Array
    own_blocked: Array
    helped: Array
    """The part of `own` that a library shares among threads of its own, on more cores than one."""
    finishing: Array
    """The part of `own` in which a library ends a parallel call alone, as a search does when it refits."""
    waiting: Array
    """The driver's main thread waits for results."""

    @property
    def alone(self) -> Array:
        """The part of `own` that has only one core."""
        return np.maximum(self.own - self.helped, 0)


def _is_engines(stack: list[Place]) -> bool:
    """Whether the innermost call out of the job's own code went into an engine. Pickling counts as one."""
    if is_run_by_pickle(stack):
        return True
    for place in reversed(stack):
        if is_engine_code(place):
            return not runs_job_inline(place)
        if place.user:
            return False
    return not any(package_of(place) for place in stack)


def serving_threads(view: Timeline) -> list[Thread]:
    helpers = [thread for thread in view.threads_in("driver", "scheduler") if thread.role != "main"]
    schedulers = [thread for thread in view.run.threads if thread.role == "scheduler" and thread not in helpers]
    return [*view.drivers, *helpers, *schedulers]


def takes_results(thread: Thread) -> bool:
    """A pool's collector, or the thread in which a cluster's client runs callbacks."""
    return thread.role == "collector" or (thread.role == "other" and is_engine_thread(thread.name))


def own_samples(view: Timeline) -> Iterator[tuple[Thread, Sample]]:
    """Those in the job's own code: of the driver, of threads that it waits for, and of generators and callbacks."""
    awaited = awaited_threads(view)
    for thread in serving_threads(view):
        if thread.role in ("main", "feeder") or takes_results(thread) or thread in awaited:
            for sample in thread.samples:
                # A library's wait for its own pool of threads stands in an engine's code.
                if sample.state in _OWN_STATES and (sample.is_helped or not _is_engines(view.stack(sample.stack))):
                    yield thread, sample


def _library_entry(stack: list[Place]) -> tuple[Place, str] | None:
    """The user's innermost line and the function that it calls, if that is a library's and no engine's."""
    for line, called in reversed(list(pairwise(stack))):
        if line.user:
            return (line, called.function) if package_of(called) and not is_engine_code(called) else None
    return None


def _library_tail(view: Timeline, own: list[Sample]) -> Array:
    waits = {sample.stack for thread in view.drivers for sample in thread.samples if sample.state == "queue_wait"}
    entries = set(filter(None, (_library_entry(view.stack(stack)) for stack in waits)))
    tail = np.zeros(view.n)
    if not entries:
        return tail
    done = {line_of(turn.line): turn.end for turn in turns(view) if turn.line}
    for sample in own:
        stack = view.stack(sample.stack)
        entry = _library_entry(stack)
        if entry and entry in entries and not stack[-1].user:
            tail += view.sum([sample.when]) * view.within([(done.get(line_of(entry[0]), view.wall_s), view.wall_s)])
    return tail


def _helped(view: Timeline, own: list[Sample]) -> Array:
    """The caller waits for a library's threads, or works beside them, as with BLAS and OpenMP."""
    waiting = view.sum(sample.when for sample in own if sample.is_helped)
    computing = (sample for sample in own if sample.state == "compute" and not sample.is_helped)
    compiled = view.sum(each.when for each in computing if (each.call_share or 0) + each.operator_share > _COMPILED)
    processes = (view.run.processes[index] for index in {thread.process for thread in view.drivers})
    native = view.sum(process.over_time.get("native_cpu_s") for process in processes)
    return waiting + np.clip((native - waiting) / _HELPER_AT_WORK, 0, compiled)


def _spinning(view: Timeline, threads: list[Thread], own: list[tuple[Thread, Sample]]) -> Array:
    in_callback = view.sum(sample.when for thread, sample in own if thread.role == "collector")
    if not in_callback.any():
        return in_callback
    others = (thread for thread in threads if thread.role == "other")
    watchers = (thread for thread in others if all(_is_engines(view.stack(each.stack)) for each in thread.samples))
    return np.minimum(view.sum(thread.over_time.get("cpu_s") for thread in watchers), in_callback)


def driver_work(view: Timeline) -> DriverWork:
    threads, own = serving_threads(view), list(own_samples(view))
    samples = [sample for _, sample in own]
    own_cpu = view.sum(sample.when for sample in samples if sample.state == "compute")
    own_off = view.sum(sample.when for sample in samples if sample.state != "compute")
    engines = [thread for thread in threads if thread.role != "other" or is_engine_thread(thread.name)]
    # Time in the run queue is time that the thread was held up by the same work.
    on_core = view.state_of(threads, "compute", "serialize", "transfer")
    stretch = 1 + np.minimum(view.state_of(threads, "cpu_wait") / np.maximum(on_core, 1e-9), _MOST_QUEUED)
    return DriverWork(
        serialize=view.state_of(threads, "serialize") * stretch,
        transfer=view.state_of([thread for thread in threads if thread.role != "other"], "transfer") * stretch,
        engine=np.maximum(view.state_of(engines, "compute") - own_cpu, 0) * stretch,
        spinning=_spinning(view, threads, own),
        startup=view.state_of(view.drivers, "startup"),
        own=own_cpu * stretch + own_off,
        own_cpu=own_cpu,
        own_blocked=own_off,
        helped=_helped(view, samples),
        finishing=_library_tail(view, samples) * stretch,
        waiting=view.state_of(view.drivers, "queue_wait"),
    )
