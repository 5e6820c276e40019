"""Follows the records of one probe, and adds them to the totals of its process, threads and workers."""

from collections import defaultdict

from diagnose.collectors.assembly.coroutine_states import CoroutineLedger
from diagnose.collectors.assembly.main_lane import unsampled_lane
from diagnose.collectors.assembly.thread_states import MAY_RUN_JOBS_CODE, Charge, ThreadLedger, is_service
from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.assembly.totals.dask_worker import BACKGROUND_STATES, DaskWorkerTotals
from diagnose.collectors.assembly.totals.outside import OutsideSamples
from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.assembly.totals.tasks import SingleTask, TaskTotals, sums_of
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.collectors.assembly.waits.native_threads import native_shares, with_native_work
from diagnose.collectors.assembly.waits.placement import Span, busy_span, placed
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.accounts import PHASES, SPILL, WAIT, WORK
from diagnose.collectors.probe.accounting.tally import FIGURES
from diagnose.collectors.probe.output.sinks import TALLY_BYTES
from diagnose.recording.model import State, ThreadRole
from diagnose.recording.place import Place

MAX_THREADS = 2_000


def _only_serves(thread: wire.ThreadWindow) -> bool:
    return is_service(thread) and not thread.user and thread.role not in MAY_RUN_JOBS_CODE


class ThreadTotals(TimeTotals):
    def __init__(self, stacks: StackTable, start: float, name: str) -> None:
        super().__init__(stacks, start, name)
        self.role: ThreadRole | None = None
        self.engine: str | None = None
        self.user = False
        self.gone = False
        self.resolver = ThreadLedger()
        self.wall = [0.0] * len(PHASES)
        self.items = 0
        self.task_s = 0.0


class Stream:
    def __init__(
        self, hello: wire.Hello, offset: float, process: ProcessTotals, stacks: StackTable, tasks: TaskTotals
    ) -> None:
        self.offset = offset
        """From the probe's clock to the run's."""
        self.process = process
        self.role: wire.Role | None = None
        self.threads: dict[int, ThreadTotals] = {}
        self.dask_workers: dict[str, DaskWorkerTotals] = {}
        self.running: dict[int, SingleTask] = {}
        self.has_scheduler = False
        self.last_window = (process.start, process.start)
        self.background: NamedBuckets[State] = NamedBuckets()
        """What the threads that run no tasks spent on messages."""
        self.outside = OutsideSamples(stacks)
        self.service_threads: set[int | None] = set()
        """The system's ids of an engine's own threads, in which no code of the user's has been seen or is likely."""
        self.hello = hello
        self._stacks, self._tasks = stacks, tasks
        self._frames: dict[int, Place] = {}
        self._stack_ids: dict[int, int] = {}
        self._last_end = hello.clock
        self._folded = False
        self._prune_at = MAX_THREADS

    @property
    def heard_until(self) -> float:
        return self._last_end + self.offset

    def main_thread(self) -> ThreadTotals | None:
        return next((totals for totals in self.threads.values() if totals.role == "main"), None)

    def take_role(self, role: wire.Role) -> None:
        self.role = role
        # It is a lane from now on, even if it is killed before its next window.
        if main := self.main_thread():
            main.engine = main.engine or role.engine

    def add(self, window: wire.Window) -> None:
        self._learn_stacks(window)
        start, end = window.start + self.offset, window.end + self.offset
        self._last_end, self.last_window = window.end, (start, end)
        native_s = native_shares(window.threads, self.process.native_part(window))
        self.process.add_window(window, start, end)
        self.has_scheduler |= bool(window.dask_schedulers)
        python_cpu = sum(sum(thread.cpu) for thread in window.threads)
        lanes: defaultdict[str, list[Charge]] = defaultdict(list)
        background: defaultdict[State, float] = defaultdict(float)
        for address, levels in window.dask_workers.items():
            self._worker_totals(address, end - levels.up, levels)
        coroutines = CoroutineLedger(window.coroutine_lanes, self._stacks.has_user_line)
        self.outside.begin_window(end)
        self.service_threads = {each.native_id for each in window.threads if _only_serves(each)}
        for thread in window.threads:
            totals = self._thread_totals(thread, start, end)
            gil_held_s = python_cpu - sum(thread.cpu) if self.process.facts.has_gil else 0.0
            charges = [self._in_our_numbers(charge) for charge in totals.resolver.resolve(thread, gil_held_s)]
            if thread.id in native_s:
                charges = list(with_native_work(charges, native_s[thread.id]))
            if thread.role in MAY_RUN_JOBS_CODE:
                charges = self.outside.reclaim(thread.native_id, charges)
            else:
                charges = self.outside.reclaim_polling(thread.native_id, charges, thread.cpu[WORK])
            charges = coroutines.take_from(thread, self.outside.relocate(thread.native_id, charges))
            owner: TimeTotals = totals
            if thread.worker is not None:
                owner = self._worker_totals(thread.worker, start, None)
                lanes[thread.worker] += self._without_waiting(thread, charges)
            else:
                lived = sum(thread.wall)
                begun = totals.end if thread.gone else max(end - lived, totals.start)
                for part in placed((begun, min(begun + lived, end)), charges, busy_span([thread], self.offset)):
                    totals.add(*part, is_driver=not thread.engine and self.role is None)
                for state, seconds, *_ in charges if not thread.engine else ():
                    if state in BACKGROUND_STATES or (state == "startup" and thread.role != "main"):
                        background[state] += seconds
                background["io"] += thread.wall[SPILL]
            self._add_tasks(thread, totals, owner, start, end)
        self.background.add(start, end, {state: background[state] for state in BACKGROUND_STATES})
        for lane in window.coroutine_lanes:
            if lane.worker is not None:
                lanes[lane.worker] += self._add_coroutines(lane, lane.worker, coroutines, start, end)
        threads_of: defaultdict[str | None, list[wire.ThreadWindow]] = defaultdict(list)
        for thread in (*window.threads, *window.coroutine_lanes):
            threads_of[thread.worker].append(thread)
        for address in {*window.dask_workers, *(address for address, charges in lanes.items() if charges)}:
            shared = {state: seconds / max(len(window.dask_workers), 1) for state, seconds in background.items()}
            self._add_dask_worker(window, address, lanes[address], busy_span(threads_of[address], self.offset), shared)

    def add_tally(self, data: bytes) -> None:
        """What the main lane did after its last window, from the memory that outlived the process."""
        if len(data) != TALLY_BYTES or self.role is None or self._folded:
            return
        clock, count, items, task_s, cpu, *rest = FIGURES.unpack_from(data)
        last, longest, spent = (rest[0], rest[1]), (rest[2], rest[3]), rest[4:]
        figures = (count, items, task_s, cpu, last[1] - last[0], longest[1] - longest[0], *spent)
        if not (0 <= clock - self._last_end < 3600 and all(0 <= figure < 1e12 for figure in figures)):
            return
        self._folded = True
        main = self.main_thread()
        number = next((number for number, totals in self.threads.items() if totals is main), 0)
        wall = [max(total - told, 0.0) for total, told in zip(spent, main.wall if main else [0.0] * 6, strict=True)]
        used = max(cpu - (main.cpu_s if main else 0.0), 0.0)
        tail = unsampled_lane(number, main.engine if main else self.role.engine, wall, used)
        # The looks from outside go on after the last window, and find the thread by this.
        tail.native_id = self.hello.addresses.native_id if self.hello.addresses else None
        name = data[FIGURES.size :].rstrip(b"\0").decode(errors="replace")
        missing = int(count) - (main.tasks if main else 0)
        if missing > 0:
            # The last window may have come after the longest task, and before the tally's next store.
            untold = [longest, last] if missing > 1 and longest != last and longest[1] > self._last_end else [last]
            spans = [end - start for start, end in untold]
            total = max(task_s - (main.task_s if main else 0.0), sum(spans))
            calls = max(int(items) - (main.items if main else 0), missing)
            tail.groups = [sums_of(name, missing, calls, total, max(spans))]
            tail.tasks = [(name, start, end, None) for start, end in untold]
        self.add(wire.Window(start=self._last_end, end=clock, cpu=used, threads=[tail]))

    def _add_dask_worker(
        self, window: wire.Window, address: str, in_lanes: list[Charge], busy: Span | None, shared: dict[State, float]
    ) -> None:
        worker, levels = self.dask_workers[address], window.dask_workers.get(address, wire.DaskWorkerWindow())
        start, end = worker.end, window.end + self.offset
        charges = worker.with_idle_time(end - start, levels, in_lanes, shared)
        for part in placed((start, end), charges, busy, worker.threads):
            worker.add(*part)
        worker.add_levels(start, end, levels, shared, self.hello.late)

    def _add_coroutines(
        self, lane: wire.ThreadWindow, address: str, ledger: CoroutineLedger, start: float, end: float
    ) -> list[Charge]:
        charges = ledger.charges_of(lane)
        owner = self._worker_totals(address, start, None)
        computed = sum(charge.seconds for charge in charges if charge.state == "compute")
        owner.over_time.add(start, end, {"cpu_s": computed})
        owner.saw_run_queue |= self.process.clocked_threads
        self._add_tasks(lane, self._thread_totals(lane, start, end), owner, start, end)
        return charges

    def _in_our_numbers(self, charge: Charge) -> Charge:
        stack = None if charge.stack is None else self._stack_ids.get(charge.stack)
        if charge.rough and stack:
            stack = self._stacks.coarse(stack)
        return charge._replace(stack=stack)

    def _learn_stacks(self, window: wire.Window) -> None:
        self._frames.update({number: Place(*line) for number, line in enumerate(window.frames, window.first_frame)})
        for number, path in enumerate(window.stacks, window.first_stack):
            places = [self._frames[frame] for frame in reversed(path) if frame in self._frames]
            self._stack_ids[number] = self._stacks.identify(places)

    def _thread_totals(self, thread: wire.ThreadWindow, start: float, end: float) -> ThreadTotals:
        totals = self.threads.get(thread.id)
        if totals is None:
            if len(self.threads) >= self._prune_at:
                self.threads = {n: kept for n, kept in self.threads.items() if kept.engine or not kept.gone}
                self._prune_at = len(self.threads) + MAX_THREADS
            begun = max(end - sum(thread.wall), start)
            if thread.gone and (busy := busy_span([thread], self.offset)):  # It came and went within the window.
                begun = max(min(begun, busy[0]), start)
            is_first = thread.role == "main" and not self.hello.late
            totals = ThreadTotals(self._stacks, self.process.start if is_first else begun, thread.name)
            totals.add(totals.start, begun, [Charge("startup", begun - totals.start, None)])
            self.threads[thread.id] = totals
        totals.role, totals.engine = thread.role or totals.role, thread.engine or totals.engine
        totals.user, totals.gone = thread.user, thread.gone
        totals.resolver.is_thread_lane = bool(thread.engine) and thread.role != "main"
        totals.wall = [total + seconds for total, seconds in zip(totals.wall, thread.wall, strict=True)]
        return totals

    def _worker_totals(self, address: str, up_since: float, levels: wire.DaskWorkerWindow | None) -> DaskWorkerTotals:
        totals = self.dask_workers.get(address)
        if totals is None:
            own_process = self.role is not None and not self.dask_workers
            totals = DaskWorkerTotals(self._stacks, self.process.start if own_process else up_since, address)
            self.dask_workers[address] = totals
        if levels is not None and levels.about is not None and not totals.is_introduced:
            totals.is_introduced = True
            totals.name, totals.threads, totals.memory_limit = levels.about
            totals.add(totals.end, up_since, [Charge("startup", (up_since - totals.end) * totals.threads, None)])
        return totals

    @staticmethod
    def _without_waiting(thread: wire.ThreadWindow, charges: list[Charge]) -> list[Charge]:
        """A Dask lane's time between tasks is the worker's to explain."""
        waited = sum(charge.seconds for charge in charges if charge.state == "queue_wait")
        in_task = max(waited - thread.wall[WAIT], 0.0) if thread.wall[WORK] > 0 else 0.0
        kept = [charge for charge in charges if charge.state != "queue_wait"]
        return [*kept, Charge("queue_wait", in_task, None)] if in_task > 1e-6 else kept

    def _add_tasks(
        self, thread: wire.ThreadWindow, totals: ThreadTotals, owner: TimeTotals, start: float, end: float
    ) -> None:
        finished = sum(sums.count for sums in thread.groups)
        amounts = {"cpu_s": sum(thread.cpu), "run_queue_s": thread.run_queue or 0.0, "tasks": finished}
        owner.over_time.add(start, end, amounts)
        owner.saw_run_queue |= thread.run_queue is not None
        if thread.last is not None and thread.last.stack in self._stack_ids:
            if not isinstance(owner, DaskWorkerTotals) or thread.running or not self._runs_a_task(owner, thread.id):
                owner.last_stack = self._stack_ids[thread.last.stack]
                owner.last_state = totals.resolver.state_at(thread, thread.last)
        lane = owner.lanes.setdefault(thread.id, len(owner.lanes)) if isinstance(owner, DaskWorkerTotals) else 0
        tasks = [
            SingleTask(name, owner, lane, began + self.offset, ended + self.offset, key)
            for name, began, ended, key in thread.tasks
        ]
        self._tasks.add(thread.groups, tasks, start, end)
        for sums in thread.groups:
            totals.items += sums.items
            totals.task_s += sums.total_s
        self.running.pop(thread.id, None)
        if thread.running is not None:
            name, began, key = thread.running
            self.running[thread.id] = SingleTask(name, owner, lane, began + self.offset, end, key, finished=False)

    def _runs_a_task(self, owner: TimeTotals, but: int) -> bool:
        return any(task.owner is owner for number, task in self.running.items() if number != but)
