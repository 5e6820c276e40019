"""Looks at every thread a few dozen times a second, and turns what it saw into one record a window."""

from __future__ import annotations

from time import perf_counter, process_time, thread_time

from ..accounting.accounts import WAIT, WORK, Account
from ..accounting.tasks import TaskLog
from ..context import Probe
from ..inspection.atomic import obstacle
from ..inspection.places import Stacks
from ..inspection.positions import instruction_at, purpose_of
from ..inspection.snapshot import Frame, Snapshot, ThreadFacts, known_threads
from ..loops.reader import LoopReader
from ..wire import ThreadRole, ThreadWindow, Unsampled, Window
from . import switch_interval
from .containers import ContainerWatcher
from .crowding import Crowding
from .gil_waiters import GilWaiters
from .inner_locks import InnerLocks
from .kernel_waits import KernelWaits
from .meters import Meter, is_blocked

_IDLE_SHARE = 0.05  # Of one core.
_NATIVE_SHARE = 0.2
_LONGEST_STEADY_START_S = 0.25  # Work follows a start, and its first moments must not fall between two samples.
_STIR_S = 0.002  # To take in a result or two, which would be more than that share of a short tick.


class Sampler:
    def __init__(self, probe: Probe) -> None:
        late = probe.hello.late
        self.probe = probe
        self.loops = LoopReader(probe)
        self.stacks = Stacks(probe.places)
        self.containers = ContainerWatcher(probe.places)
        self.tasks = TaskLog(probe.guard)
        self.with_proc = probe.with_proc
        self.crowding = Crowding(self.with_proc)
        self.last_tick = self.last_flush = probe.hello.clock
        self.steady_since = self.last_tick
        """Since when every sample has found the same threads at work, and the others blocked at the same place."""
        self._activities: list[object] = []
        self.own_cpu = 0.0
        addresses = probe.hello.addresses
        kernel = KernelWaits(addresses.gil) if addresses and addresses.gil and self.with_proc else None
        self.gil_waiters = GilWaiters(kernel)
        self._inner_locks = InnerLocks(kernel, probe.places) if kernel else None
        self.crowded_ticks = 0
        self._skip_past = late
        self._process_cpu = self._flushed_cpu = process_time() if late else 0.0
        self._numbered = 0
        self._obstacle: str | None = None
        self._gone: list[Account] = []
        self._readings: dict[tuple[int, int], tuple[str, str, bool]] = {}

    def tick(self, own_ident: int | None, late_s: float = 0.0, with_stacks: bool = True) -> None:
        probe, began, now = self.probe, thread_time(), perf_counter()
        elapsed = now - self.last_tick
        parked, cpu_of = self._read_clocks(elapsed)
        returning = self.gil_waiters.seen_among(cpu_of, elapsed, late_s)
        snapshot = self._take_snapshot([own_ident, *parked]) if with_stacks else None
        at_locks = self._at_inner_locks(cpu_of, snapshot, elapsed)
        alive = set(snapshot.threads if snapshot else list(known_threads()) or probe.accounts)
        for ident in alive - probe.accounts.keys():
            probe.accounts.setdefault(ident, Account(now - elapsed / 2))
        unclocked, clocked_cpu, scheduling_cpu = [], 0.0, 0.0
        for ident, account in list(probe.accounts.items()):
            meter = account.meter or self._open_meter(ident, account)
            if parked.get(ident) is account:
                if snapshot is not None and meter.looping_stack:
                    self._read_loops(ident, meter, meter.looping_stack, elapsed, moved=False)
                continue
            cpu = cpu_of[account] if account in cpu_of else self._read_cpu(account)
            has_ended = ident not in alive or meter.has_lost_clock
            # A pool's thread mostly ends right after its last task. Else short pools in a row would seem to overlap.
            meter.read_wall(account, max(account.since, self.last_tick) if has_ended and account.phase == WAIT else now)
            if has_ended:
                if account.since < now and probe.accounts.get(ident) is account:
                    self._retire(ident, account)
                    if ident in alive:  # A new thread has taken it over.
                        probe.accounts.setdefault(ident, Account(now))
            elif snapshot is not None:
                self._look_at(account, snapshot, ident, elapsed, moved=cpu != 0)
                if account.native_id in returning:
                    meter.end_call()
                elif account.native_id in at_locks:
                    meter.note_inner_lock(at_locks[account.native_id])
            if cpu is None:
                unclocked.append(account)
            else:
                clocked_cpu += cpu
                scheduling_cpu += cpu * (account.role == "scheduler")
                meter.charge(cpu)
        self.loops.end_tick()
        while probe.replaced:
            account = probe.replaced.pop()
            (account.meter or self._open_meter(0, account)).read_wall(account, account.since)
            unclocked.append(account)
            self._gone.append(account)
        process_cpu = process_time()
        for account in self.gil_waiters.inferred_among(unclocked, process_cpu - self._process_cpu, elapsed, late_s):
            account.meter.end_call()
        self._share_cpu(unclocked, process_cpu - self._process_cpu - clocked_cpu - (thread_time() - began))
        self._process_cpu, self.last_tick, self._skip_past = process_cpu, now, False
        metered = [each for each in list(probe.accounts.values()) if each.meter]
        is_quiet = clocked_cpu - scheduling_cpu < _IDLE_SHARE * elapsed + _STIR_S
        self._note_activities(metered, is_idle=is_quiet and not unclocked)
        self.crowded_ticks = self.crowded_ticks + 1 if switch_interval.is_crowded(metered, now, elapsed) else 0
        for watcher in probe.watchers:
            probe.guard("engine watcher", watcher.tick, elapsed)

    def window(self) -> Window:
        """All since the last window, up to the last tick."""
        gone, self._gone = self._gone, []
        living = [account for account in list(self.probe.accounts.values()) if account.meter]
        cpu = self._process_cpu - self._flushed_cpu
        window = Window(start=self.last_flush, end=self.last_tick, cpu=cpu, own_cpu=self.own_cpu)
        window.threads = [self._thread_window(account) for account in living + gone]
        for thread in window.threads[len(living) :]:
            thread.gone = True
        self.stacks.add_to(window)
        self.containers.add_to(window)
        self.last_flush, self._flushed_cpu = self.last_tick, self._process_cpu
        return window

    def has_untold_tasks_beside(self, own: Account) -> bool:
        """Of other threads."""
        accounts = [*self.probe.accounts.values(), *self.probe.replaced, *self._gone]
        return any(each.has_untold_tasks_besides(None) for each in accounts if each is not own)

    def so_far(self) -> Window:
        """A window of no length, with what a new listener has missed."""
        window = Window(start=self.last_flush, end=self.last_flush, own_cpu=self.own_cpu)
        self.stacks.add_sent_to(window)
        return window

    def _note_activities(self, accounts: list[Account], is_idle: bool) -> None:
        """An engine's own threads stir now and then in a process that only waits, and all the time in a scheduler or
        among tiny tasks. That is no change worth a closer look.
        """
        is_routine = is_idle or any(each.meter.has_tiny_tasks for each in accounts)
        activities = [each.meter.activity() for each in accounts if each.is_the_jobs() or not is_routine]
        if activities != self._activities or self.loops.has_read():
            self._activities, self.steady_since = activities, self.last_tick
        elif "startup" in activities:
            self.steady_since = max(self.steady_since, self.last_tick - _LONGEST_STEADY_START_S)

    def _read_clocks(self, elapsed: float) -> tuple[dict[int, Account], dict[Account, float | None]]:
        """The threads that stay parked, by ident; and the CPU time of the others that were seen before."""
        parked, cpu_of = {}, {}
        for ident, account in list(self.probe.accounts.items()):
            if account.meter:
                cpu = self._read_cpu(account)
                if account.meter.stays_parked(account, cpu, elapsed):
                    parked[ident] = account
                else:
                    cpu_of[account] = cpu
        return parked, cpu_of

    def _at_inner_locks(
        self, cpu_of: dict[Account, float | None], snapshot: Snapshot | None, elapsed: float
    ) -> dict[int, str]:
        if self._inner_locks is None or snapshot is None or len(cpu_of) < 2:
            return {}
        unclocked_cpu = process_time() - self._process_cpu - sum(filter(None, cpu_of.values()))
        if unclocked_cpu > _NATIVE_SHARE * elapsed:  # A library's own threads are at work, and are waited for.
            return {}
        threads = [
            (ident, each.native_id, cpu_of[each] or 0.0)
            for ident, each in list(self.probe.accounts.items())
            if each in cpu_of and each.native_id and each.phase == WORK and each.is_the_jobs()
        ]
        return self._inner_locks.roles(threads, snapshot, elapsed)

    def _read_cpu(self, account: Account) -> float | None:
        cpu: float | None = account.meter.read_cpu(account) if self.with_proc else None
        return cpu

    def _look_at(self, account: Account, snapshot: Snapshot, ident: int, elapsed: float, moved: bool) -> None:
        self._locate(account, snapshot, ident, moved)
        account.meter.looping_stack = None
        if account.phase == WORK and account.is_the_jobs():
            stack = snapshot.stack(ident)
            if self._read_loops(ident, account.meter, stack, elapsed, moved):
                account.meter.looping_stack = stack
            if moved:
                self.probe.guard("container watcher", self.containers.sample, ident, stack)

    def _read_loops(self, ident: int, meter: Meter, stack: list[Frame], elapsed: float, moved: bool) -> bool:
        is_waiting = meter.position is not None and meter.position[2] in ("wait", "drive")
        return bool(self.probe.guard("loop watcher", self.loops.sample, ident, stack, elapsed, is_waiting, moved))

    def _retire(self, ident: int, account: Account) -> None:
        """A new thread may take over the ident at any moment. It then hands in the old account itself."""
        found = self.probe.accounts.pop(ident)
        if found is account:
            self._gone.append(account)
        else:
            self.probe.accounts.setdefault(ident, found)

    def _take_snapshot(self, but: list[int | None]) -> Snapshot | None:
        reason = obstacle()
        if reason is None:
            return Snapshot(but)
        if reason != self._obstacle:
            self._obstacle = reason
            self.probe.send(Unsampled(reason))
            for account in list(self.probe.accounts.values()):
                if account.meter:
                    account.meter.position = None
        return None

    def _thread_window(self, account: Account) -> ThreadWindow:
        window: ThreadWindow = account.meter.drain(account, self.with_proc)
        self.tasks.add_to(window, account)
        return window

    def _open_meter(self, ident: int, account: Account) -> Meter:
        thread = ThreadFacts(ident)
        account.native_id = account.native_id or thread.native_id
        account.role = account.role or _role_of(thread)
        self._numbered += 1
        name = thread.name if thread.is_known or account.role == "main" else f"thread {self._numbered}"
        meter = account.meter = Meter(self._numbered, name[:80])
        if self._skip_past and self.with_proc:
            meter.skip_past(account, self.with_proc)
        return meter

    def _locate(self, account: Account, snapshot: Snapshot, ident: int, moved: bool) -> None:
        meter, phase = account.meter, account.phase
        reference, offset = snapshot.top(ident)
        top = (id(reference), offset)
        if meter.position and meter.position[0] == phase and top == meter.top and not (moved and phase != WAIT):
            if not moved and meter.position[3] == "call":
                # A wait for the GIL wakes every few milliseconds; this thread used no CPU at all.
                meter.position = (*meter.position[:3], "stalled")
            return
        stack, path = self.stacks.identify(snapshot.stack(ident))
        reading = self._readings.get((stack, offset))
        if reading is None:
            places = [self.stacks.frames[number] for number in path]
            code = reference()
            instruction = instruction_at(code, offset) if code else "bytecode"
            reading = (purpose_of(places), instruction, any(place[3] for place in places))
            if len(self._readings) > 50_000:
                self._readings.clear()
            self._readings[stack, offset] = reading
        meter.runs_user_code |= reading[2]
        meter.position, meter.top = (phase, stack, reading[0], reading[1]), top

    @staticmethod
    def _share_cpu(accounts: list[Account], cpu: float) -> None:
        """Without a clock for each thread, the process's CPU time goes to those that were not seen blocked."""
        claims = []
        for account in accounts:
            wall, position = account.meter.tick_wall, account.meter.position
            blocked = position is not None and is_blocked(position) and position[2] != "poll"
            is_idle_helper = not account.engine and account.role != "main" and account.phase == WORK
            weight = 0.001 if blocked else 0.05 if is_idle_helper and position and position[3] == "call" else 1.0
            claims.append(max(sum(wall) - wall[WAIT], 0.0) * weight)
        total = sum(claims)
        for account, claim in zip(accounts, claims, strict=True):
            share = max(cpu, 0.0) * claim / total if total else 0.0
            account.meter.charge(min(share, sum(account.meter.tick_wall)))


def _role_of(thread: ThreadFacts) -> ThreadRole | None:
    if thread.target_name in ("_handle_tasks", "_feed"):
        return "feeder"
    if thread.target_name == "_handle_results" or thread.class_name == "_ExecutorManagerThread":
        return "collector"
    if thread.name == "IO loop":
        return "event-loop"
    return "main" if thread.class_name == "_MainThread" else None
