"""Which threads and processes count as workers."""

from collections.abc import Container

from diagnose.collectors.assembly.stream import Stream, ThreadTotals
from diagnose.collectors.assembly.totals.dask_worker import set_background
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.recording.model import STATES, State, Thread, Worker

MAX_OTHER_THREADS = 8
_SIDE_BY_SIDE = 1.3  # Processes alive at once, on average. Steps that follow each other stay below this.
_MOST_OF_THE_WORK = 2  # Times the CPU time of the threads that talk to them.
_AT_WORK = 0.3  # Of the run. A main thread that only asks how its threads are doing stays far below this.
_IN_TASK = [state for state in STATES if state not in ("queue_wait", "startup")]
_NEXT_TO_NOTHING = 0.03  # Of its CPU time. Each beat also waits a few milliseconds for the GIL.


class Lanes:
    """Builds the workers of a run, and then its other threads."""

    def __init__(
        self,
        streams: list[Stream],
        wall_s: float,
        width: float,
        uses_joblib: bool,
        no_workers: Container[Stream] = (),
    ) -> None:
        self._streams, self._wall_s, self._width = streams, wall_s, width
        self._no_workers = no_workers
        # Both use the same pool of threads.
        self._thread_pool_engine = "joblib" if uses_joblib else "multiprocessing"
        self._found: dict[TimeTotals, Worker] = {}
        for stream in streams:
            if stream not in no_workers:
                self._add_workers_of(stream)
        if not self._found:
            self._add_plain_threads()
        for stream in streams:
            self._add_threads_of_tasks(stream)
        self._add_unrecognized()
        self.workers = dict(sorted(self._found.items(), key=lambda item: item[1].start))

    def other_threads(self) -> list[Thread]:
        return [self._thread(stream, thread) for stream in self._streams for thread in self._notable_threads(stream)]

    def _add_workers_of(self, stream: Stream) -> None:
        process, role = stream.process, stream.role
        for dask in stream.dask_workers.values():
            worker = self._add(stream, dask, "distributed", min(dask.end, self._wall_s))
            set_background(worker, dask.background, self._width)
            worker.is_thread = role is None and len(stream.dask_workers) > 1
            if not worker.is_thread:
                worker.cpu_s = process.cpu_inside.total
        in_dask = {number for dask in stream.dask_workers.values() for number in dask.lanes}
        for number, thread in stream.threads.items():
            if thread.engine and number not in in_dask:
                engine = self._thread_pool_engine if thread.engine == "threading" else thread.engine
                self._add_lane(stream, thread, engine)
        if role and role.engine and not stream.threads:
            # Ended before its first window: all that it did was start.
            totals, end = TimeTotals(StackTable(), process.start, process.name), process.end(self._wall_s)
            filler: State = "startup" if role.task is None else "other"
            self._found[totals] = totals.as_worker(process.index, role.engine, end, self._width, filler)

    def _add_plain_threads(self) -> None:
        """With no engine at all, threads that the user starts by hand are the workers."""
        for stream in self._streams:
            own = [thread for thread in stream.threads.values() if thread.user and thread.role is None]
            if len(own) > 1 and not self._only_stand_by(own, stream.main_thread()):
                self._found.clear()
                for thread in own:
                    self._add_lane(stream, thread, "threading").tasks = None

    def _add_threads_of_tasks(self, stream: Stream) -> None:
        """A task that starts threads by hand and waits for them has made them the workers."""
        owners = [*stream.dask_workers.values(), *stream.threads.values()]
        lanes = [owner for owner in owners if owner in self._found]
        if len(lanes) != 1 or stream.process.role != "worker":
            return
        running_s = sum(task.end - task.start for task in stream.running.values())
        task_s = sum(thread.task_s for thread in stream.threads.values()) + running_s
        waited_s = task_s - lanes[0].seconds_in(*_IN_TASK)
        own = [each for each in stream.threads.values() if each.user and each.role is None and not each.engine]
        # One that sleeps and never ends may well be a heartbeat.
        worked_s = sum(each.seconds_in("compute") + each.seconds_in("io") * each.gone for each in own)
        if min(waited_s, worked_s) > _AT_WORK * (lanes[0].end - lanes[0].start):
            for thread in own:
                self._add_lane(stream, thread, "threading").tasks = None

    def _only_stand_by(self, threads: list[ThreadTotals], main: ThreadTotals | None) -> bool:
        """Such as a heartbeat and a progress line, beside a main thread that computes."""
        if main is None or main.cpu_s < _AT_WORK * self._wall_s:
            return False
        stirring_s = sum(thread.seconds_in("compute", "gil_wait", "queue_wait") for thread in threads)
        # One that sleeps or reads, and then ends, has done a job of its own.
        has_job = any(thread.gone and thread.seconds_in("io") > thread.seconds_in("lock_wait") for thread in threads)
        return stirring_s < _NEXT_TO_NOTHING * main.cpu_s * len(threads) and not has_job

    def _add_unrecognized(self) -> None:
        """Child processes that do the work side by side, through a library that has no hooks."""
        threads = list(self._found.values())
        probed = {stream.process.pid for stream in self._streams}
        children = {
            stream: main
            for stream in self._streams
            if stream.process.parent_pid in probed and not stream.process.role and (main := stream.main_thread())
        }
        if not children or not all(worker.is_thread and worker.engine != "distributed" for worker in threads):
            return
        # Threads that run one script after another are the workers, and the scripts are their programs.
        if threads and len(children) > len(threads):
            return
        mains = children.values()
        span_s = max(main.end for main in mains) - min(main.start for main in mains)
        is_parallel = sum(main.end - main.start for main in mains) > _SIDE_BY_SIDE * span_s
        threads_cpu_s = sum(worker.cpu_s or 0.0 for worker in threads)
        has_lanes = any(thread.engine for stream in children for thread in stream.threads.values())
        if is_parallel and not has_lanes and sum(main.cpu_s for main in mains) > _MOST_OF_THE_WORK * threads_cpu_s:
            self._found.clear()
            for stream, main in children.items():
                worker = self._add_lane(stream, main, "unrecognized")
                worker.name, worker.tasks = f"pid {stream.process.pid}", None

    def _add_lane(self, stream: Stream, thread: ThreadTotals, engine: str) -> Worker:
        process, end = stream.process, min(thread.end, self._wall_s)
        if thread.role != "main":
            worker = self._add(stream, thread, engine, end)
            worker.is_thread = True
            return worker
        worker = self._add(stream, thread, engine, max(process.end(self._wall_s), end))
        worker.name = process.name
        worker.cpu_s = max(process.cpu_inside.total, process.cpu_outside.total)
        set_background(worker, stream.background, self._width)
        return worker

    def _add(self, stream: Stream, totals: TimeTotals, engine: str, end: float) -> Worker:
        mid_task = any(task.owner is totals for task in stream.running.values())
        filler: State = "other" if mid_task else "queue_wait"
        self._found[totals] = totals.as_worker(stream.process.index, engine, end, self._width, filler)
        return self._found[totals]

    def _notable_threads(self, stream: Stream) -> list[ThreadTotals]:
        """Threads with a role, and the busiest of the rest. Of a Dask worker's, only the event loop."""
        has_no_lanes = stream in self._no_workers
        others = (thread for thread in stream.threads.values() if thread not in self.workers)
        threads = [thread for thread in others if has_no_lanes or not thread.engine]
        if stream.process.role == "helper":
            # A fork server is of interest only if it ran the job's code.
            threads = [thread for thread in threads if thread.user]
        named = [thread for thread in threads if thread.role not in (None, "other")]
        if stream.dask_workers and stream.role:
            named = [thread for thread in named if thread.role == "event-loop"]
        rest = [thread for thread in threads if thread not in named]
        # A producer of the user's may only wait, and still set the pace.
        busy = [thread for thread in rest if thread.cpu_s > 0.01 * self._wall_s or (thread.user and not thread.role)]
        return named + sorted(busy, key=lambda thread: -thread.cpu_s)[:MAX_OTHER_THREADS]

    def _thread(self, stream: Stream, thread: ThreadTotals) -> Thread:
        end = min(thread.end, self._wall_s)
        return Thread(
            name=thread.name,
            process=stream.process.index,
            role=thread.role or "other",
            start=min(thread.start, self._wall_s),
            end=end,
            ledger=thread.ledger(self._width, end, "other"),
            cpu_s=thread.cpu_s,
            samples=thread.samples(self._width),
            last_stack=thread.last_stack,
            last_state=thread.last_state,
            over_time=thread.over_time.series(self._width),
        )
