"""The sampler's notes on one thread: its wall and CPU time by phase since the last flush, and where it stood."""

from __future__ import annotations

from ..accounting.accounts import PHASES, SEND, SERIALIZE, WAIT, Account
from ..inspection.snapshot import Frame
from ..machine import run_queue_s, thread_cpu_s
from ..wire import StackSample, ThreadWindow
from .contention import Contention, Position

_BLOCKING = ("lock", "io", "wait", "drive", "helped", "stalled", "returning", "mutex")
_MANY_TASKS = 2
_TINY_TASK_S = 0.002  # On average, with their waits for the GIL.
_LONGEST_LULL_S = 0.1  # After that, the thread has moved on from its tiny tasks.


def is_blocked(position: Position) -> bool:
    return position[2] in _BLOCKING or position[3] in _BLOCKING


class Meter:
    def __init__(self, number: int, name: str) -> None:
        self.number = number
        self.name = name
        self.runs_user_code = False
        self.cpu_total = 0.0
        self.has_clock = False
        self.has_lost_clock = False
        """So the thread has ended, even if its ident is still in use."""
        self.tick_cpu = 0.0
        self.position: Position | None = None
        self._before: Position | None = None
        self.top: tuple[int, int] | None = None
        self.tick_wall = [0.0] * len(PHASES)
        self._spent = [0.0] * len(PHASES)
        self._wall = [0.0] * len(PHASES)
        self._cpu = [0.0] * len(PHASES)
        self._samples: dict[Position, list[float]] = {}
        self._contention = Contention()
        self._run_queue = 0.0
        self.has_tiny_tasks = False
        """Since the last look, the thread has run many, or sent many of a pool's."""
        self._activity: object = None
        self._streak = (0.0, 0)
        self._tasks, self._task_s = 0, 0.0
        self.looping_stack: list[Frame] | None = None
        """At the last look, if the loop reader follows it."""
        self._still_since: float | None = None
        """When the account last changed, if the last look found that the thread had not run."""
        self._parked_s = 0.0

    def stays_parked(self, account: Account, cpu: float | None, elapsed: float) -> bool:
        """A thread that has not run is where it was. It needs no look, and its time is added up until it does."""
        if cpu == 0 and self._still_since == account.since and self.position and self.position[0] == account.phase:
            self._parked_s += elapsed
            return True
        self._charge_parked()
        self._still_since = account.since if cpu == 0 else None
        return False

    def _charge_parked(self) -> None:
        if self._parked_s and self._before:
            phase = self._before[0]
            self._spent[phase] += self._parked_s
            self._wall[phase] += self._parked_s
            self._weigh(self._before, 0.0, self._parked_s)
        self._parked_s = 0.0

    def stands_in_io(self) -> bool:
        position = self.position
        return position is not None and position[2] in ("", "io") and "io" in position[2:]

    def end_call(self) -> None:
        """The thread waits for the GIL. If it stands in a read, a sleep or a wait for a lock, that is over."""
        position = self.position
        if position and (self.stands_in_io() or (position[2] in ("", "lock", "wait") and position[3] == "lock")):
            self.position = (*position[:2], "", "returning")

    def note_inner_lock(self, role: str) -> None:
        """A plain call can hide one, and so can a compiled `[]`. The job's own locks are known by their line."""
        position = self.position
        hiding = ("call", "stalled", "io", "bytecode") if role == "mutex" else ("call", "stalled", "io")
        if position is None or position[2] or position[3] not in hiding:
            return
        if role != "idle":
            self.position = (*position[:3], role)
        elif position[3] != "io":  # A read may be waiting for the thread that does it.
            self.position = (*position[:2], "wait", "lock")

    def activity(self) -> object:
        """What the thread did at the last sample, as far as the ledger cares."""
        self._activity = self._find_activity()
        return self._activity

    def _find_activity(self) -> object:
        if self.has_tiny_tasks:  # Samples land at random among their steps, and the hooks have the times.
            return "tiny tasks"
        position = self.position
        if position and position[0] in (SERIALIZE, SEND):  # The hooks time these, and the work then goes on as before.
            return self._activity
        if position and position[2] == "startup":  # An import reads files and computes by turns.
            return "startup"
        return position and (position[:2] if is_blocked(position) else position[::2])

    def skip_past(self, account: Account, with_proc: bool) -> None:
        """Leave out what the thread did before the probe came."""
        self.read_cpu(account)
        self._read_run_queue(account, with_proc)

    def read_cpu(self, account: Account) -> float | None:
        """CPU time since the last reading; None where threads' clocks cannot be read from outside."""
        if account.native_id is None:
            return None
        total = thread_cpu_s(account.native_id)
        if total is None:
            self.has_lost_clock = self.has_clock
            return None
        self.has_clock = True
        used, self.cpu_total = total - self.cpu_total, total
        return max(used, 0.0)

    def read_wall(self, account: Account, now: float) -> None:
        spent, phase, since = account.spent[:], account.phase, account.since
        spent[phase] += max(now - since, 0.0)
        self.tick_wall = [new - old for new, old in zip(spent, self._spent, strict=True)]
        self._spent = spent
        streak = account.streak_began, account.streak
        tasks, task_s = account.tasks - self._tasks, account.task_s - self._task_s
        are_tiny = tasks >= _MANY_TASKS and task_s < tasks * _TINY_TASK_S and now - since < _LONGEST_LULL_S
        self.has_tiny_tasks = are_tiny or streak != self._streak
        self._streak, self._tasks, self._task_s = streak, account.tasks, account.task_s

    def charge(self, cpu: float) -> None:
        """Spread a tick's CPU time over its phases: evenly over the busy ones, and what is left over waiting."""
        wall = self.tick_wall
        busy = sum(wall) - wall[WAIT]
        self.tick_cpu = cpu
        rate = min(cpu / busy, 1.0) if busy > 0 else 0.0
        for phase in PHASES:
            if wall[phase]:
                used = max(cpu - rate * busy, 0.0) if phase == WAIT else rate * wall[phase]
                self._wall[phase] += wall[phase]
                self._cpu[phase] += used
                if wall[phase] > 0:  # A streak, or a thread that becomes a lane, takes back time that was read.
                    self._vote(phase, used, max(wall[phase] - used, 0.0))
        self._before = self.position

    def _vote(self, phase: int, cpu: float, off: float) -> None:
        """A tick lies between two samples. Its CPU time goes to the one that was running, and the rest to the other."""
        now, before = self.position, self._before
        if before is None or before[0] != phase:
            before = now
        if now is None or now[0] != phase:
            now = before
        if now is None or before is None or now[0] != phase:
            return
        off -= self._weigh_contention(before, now, cpu, off)
        lean = 0.5 if now is before else 0.5 + 0.5 * (is_blocked(now) - is_blocked(before))
        self._weigh(now, cpu * (1 - lean), off * lean)
        self._weigh(before, cpu * lean, off * (1 - lean))

    def _weigh_contention(self, before: Position, now: Position, cpu: float, off: float) -> float:
        """Returns the part of `off` that a blocked sample must not get."""
        contention, lost = self._contention, 0.0
        if is_blocked(before) or is_blocked(now):
            lost = min(contention.lost_s(now[0], cpu), off)
        elif before[3] == now[3] == "bytecode":
            contention.learn(now, cpu, off)
        if lost and contention.position:
            self._weigh(contention.position, 0.0, lost)
        if "bytecode" not in (before[3], now[3]):
            contention.fade()
        return lost

    def _weigh(self, position: Position, cpu: float, off: float) -> None:
        weights = self._samples.setdefault(position, [0.0, 0.0])
        weights[0] += cpu
        weights[1] += off

    def drain(self, account: Account, with_proc: bool) -> ThreadWindow:
        self._charge_parked()
        window = ThreadWindow(
            id=self.number,
            name=self.name,
            wall=[round(value, 6) for value in self._wall],
            cpu=[round(value, 6) for value in self._cpu],
            run_queue=self._run_queue_s(account, with_proc),
            samples=[StackSample(*at, round(cpu, 6), round(off, 6)) for at, (cpu, off) in self._samples.items()],
            last=self.position and StackSample(*self.position),
            role=account.role,
            native_id=account.native_id,
            engine=account.engine,
            worker=account.worker,
            user=self.runs_user_code,
            moved=account.moved,
        )
        account.moved = 0
        self._wall, self._cpu, self._samples = [0.0] * len(PHASES), [0.0] * len(PHASES), {}
        return window

    def _run_queue_s(self, account: Account, with_proc: bool) -> float | None:
        """Each system call of a reading takes the GIL from the job and back, so it is made only where it can matter."""
        cpu, busy = sum(self._cpu), sum(self._wall) - self._wall[WAIT]
        if with_proc and self.has_clock and (cpu < 0.0005 or (cpu > 0.97 * busy and self._wall[WAIT] < 0.03 * busy)):
            queued = 0.0 if cpu < 0.0005 else max(busy - cpu, 0.0)
            self._run_queue += queued
            return round(queued, 6)
        return self._read_run_queue(account, with_proc)

    def _read_run_queue(self, account: Account, with_proc: bool) -> float | None:
        total = run_queue_s(account.native_id) if with_proc else None
        if total is None:
            return None
        waited, self._run_queue = total - self._run_queue, total
        return round(max(waited, 0.0), 6)
