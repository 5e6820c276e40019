"""Puts each second of a thread's window in one state.

Clocks give the amounts: wall time by phase, CPU time, and time in the run queue. Samples only divide what the clocks
leave open, such as whether a task's time off the core went to a lock, the disk or the GIL.
"""

from collections.abc import Iterator
from typing import NamedTuple

from diagnose.collectors.probe.accounting.accounts import PHASES, SEND, SERIALIZE, SPILL, STARTUP, WAIT, WORK
from diagnose.collectors.probe.wire import StackSample, ThreadWindow
from diagnose.recording.model import State

_WHOLE_PHASES: dict[int, State] = {SEND: "transfer", STARTUP: "startup", SPILL: "io", SERIALIZE: "serialize"}
_PURPOSES: dict[str, State] = {
    "startup": "startup",
    "serialize": "serialize",
    "transfer": "transfer",
    "wait": "queue_wait",
    "poll": "queue_wait",
    "drive": "queue_wait",
    "helped": "compute",
    "lock": "lock_wait",
    "io": "io",
}
MAY_RUN_JOBS_CODE = ("feeder", "collector")  # The generator of a pool's items, and the callbacks for its results.
_SLOWEST_BYTES_A_SECOND = 2e8
_WANTING_THE_GIL = ("bytecode", "returning")  # The second is a call that has ended.
_INSTRUCTIONS: dict[str, State] = {"lock": "lock_wait", "io": "io", "stalled": "io", "mutex": "lock_wait"}


class Charge(NamedTuple):
    state: State
    seconds: float
    stack: int | None
    rough: bool = False
    """Only the user's line of the stack is to be trusted."""
    evidence: tuple[int, str, str] | None = None
    """The phase, purpose and instruction of the sample behind it."""
    outside: bool = False
    """The stack was read from outside the process."""


Weighted = list[tuple[float, State, StackSample]]


def _spread(seconds: float, weighted: Weighted, default: State) -> Iterator[Charge]:
    total = sum(weight for weight, _, _ in weighted)
    if seconds > 0 and total <= 0:
        yield Charge(default, seconds, None)
    for weight, state, sample in weighted:
        if seconds > 0 and weight:
            evidence = (sample.phase, sample.purpose, sample.instruction)
            yield Charge(state, seconds * weight / total, sample.stack, evidence=evidence)


def _unless_starting(sample: StackSample, state: State) -> State:
    return "startup" if sample.purpose == "startup" else state


class ThreadLedger:
    """Resolves the windows of one thread. It remembers recent samples for windows that have none."""

    def __init__(self, is_thread_lane: bool = False) -> None:
        self.is_thread_lane = is_thread_lane
        self._running: list[StackSample] = []
        self._blocked: list[StackSample] = []
        self._moving_credit = 0.0

    def resolve(self, window: ThreadWindow, gil_held_s: float) -> list[Charge]:
        """`gil_held_s` is the most that other threads can have held the GIL: nobody waits for it longer than that."""
        wall = [max(seconds, 0.0) for seconds in window.wall]
        cpu = [min(max(used, 0.0), seconds) for used, seconds in zip(window.cpu, wall, strict=True)]
        misplaced = self._cpu_misplaced_in_send(window, wall, cpu, gil_held_s)
        cpu[SEND] -= misplaced
        cpu[WORK] += misplaced
        # A thread joins the run queue when it wants the CPU, so that wait goes with each phase's CPU time.
        busy_cpu = sum(cpu) - cpu[WAIT]
        queued = [(window.run_queue or 0.0) * used / busy_cpu if busy_cpu > 0 else 0.0 for used in cpu]
        queued = [min(seconds, wall[phase] - cpu[phase]) for phase, seconds in enumerate(queued)]
        charges: list[Charge] = []
        for phase in PHASES:
            samples = [sample for sample in window.samples if sample.phase == phase]
            if not wall[phase]:
                continue
            if phase == WORK:
                charges += self._work(window, samples, cpu[WORK], wall[WORK] - cpu[WORK], queued[WORK], gil_held_s)
            elif phase == WAIT:
                moving = 0.0 if self.is_thread_lane else cpu[WAIT]
                charges += _spread(wall[WAIT] - moving, [(s.off, "queue_wait", s) for s in samples], "queue_wait")
                charges += _spread(moving, [], "transfer")
            else:
                state = _WHOLE_PHASES[phase]
                # Unpickling a first task imports its modules.
                weighted = [(s.cpu + s.off, _unless_starting(s, state), s) for s in samples]
                no_core = 0.0 if phase == STARTUP or any(s.purpose == "startup" for s in samples) else queued[phase]
                charges += _spread(wall[phase] - no_core, weighted, state)
                charges += _spread(no_core, [], "cpu_wait")
        return charges

    def state_at(self, window: ThreadWindow, sample: StackSample) -> State:
        """The state that one sample suggests."""
        if sample.phase != WORK:
            return _WHOLE_PHASES.get(sample.phase, "queue_wait")
        return self._blocked_state(window, sample) or "compute"

    def _cpu_misplaced_in_send(
        self, window: ThreadWindow, wall: list[float], cpu: list[float], gil_held_s: float
    ) -> float:
        """The probe spreads a tick's CPU time evenly. But a send may block, beside tasks that are never seen to."""
        samples = [sample for sample in window.samples if sample.phase == WORK]
        is_seen_blocked = self._blocked or any(self._blocked_state(window, sample) for sample in samples)
        if is_seen_blocked or not (samples or self._running) or window.run_queue is None:
            return 0.0
        unexplained = wall[WORK] - cpu[WORK] - window.run_queue - gil_held_s
        return min(max(unexplained, 0.0), cpu[SEND])

    def _work(
        self, window: ThreadWindow, samples: list[StackSample], cpu: float, off: float, queued: float, gil_held_s: float
    ) -> Iterator[Charge]:
        blocked = [sample for sample in samples if self._blocked_state(window, sample)]
        # CPU time between two samples belongs to a stack that was running, not to where the thread then blocked.
        running = [s for s in samples if s.cpu and (not self._blocked_state(window, s) or _works_in_call(s))]
        running = [sample for sample in running if sample.instruction != "returning"]
        self._running = running if samples else self._running
        self._blocked = [sample for sample in blocked if sample.off] or self._blocked
        on_core = [(s.cpu, self._running_state(window, s), s) for s in self._running]
        default: State = "transfer" if window.role in ("feeder", "collector") and not window.user else "compute"
        if on_core:
            yield from self._within_bytes_moved(window, _spread(cpu, on_core, default))
        else:
            near = _spread(cpu, [(sample.cpu, default, sample) for sample in samples], default)
            yield from (charge._replace(rough=True) for charge in near)

        # What the holder of a lock in compiled code has lost since the sample before was its own wait for that lock.
        ready = [s for s in samples if not self._blocked_state(window, s) and s.instruction != "holding"]
        ready_weight, blocked_weight = sum(s.off for s in ready), sum(s.off for s in blocked)
        # A thread that runs Python would wait for the GIL even with a core; one in compiled code needs only the core.
        in_python = sum(s.off for s in ready if s.instruction in _WANTING_THE_GIL) > 0.25 * ready_weight
        wanting = ready_weight if in_python else max(ready_weight - queued, 0.0)
        share = wanting / (wanting + blocked_weight) if wanting else 0.0
        contested = off if in_python else off - queued
        gil = min(contested * share, gil_held_s)
        ready_s = max(off * share - gil, 0.0)
        yield from _spread(gil, self._gil_waits(ready), "gil_wait")
        queued = min(queued, ready_s if in_python and gil else off - gil)
        waiting: Weighted = [(w, state if state == "startup" else "cpu_wait", s) for w, state, s in on_core]
        yield from _spread(queued, waiting, "cpu_wait")
        # Where the run queue cannot be read, its time is in what was lost while the thread was not blocked.
        unseen = ready_s if window.run_queue is None and blocked_weight else 0.0
        yield from _spread(unseen, [], "other")
        off -= gil + queued + unseen

        if not blocked_weight and ready:
            # With a core at hand and nobody holding the GIL, a call that stalls is blocked in C code.
            in_calls = window.run_queue is not None and off > 0.2 * cpu
            stalled: Weighted = [(s.off, "io" if in_calls and s.instruction == "call" else "other", s) for s in ready]
            yield from _spread(off, stalled, "other")
        else:
            weighted = [(s.off, self._blocked_state(window, s) or "other", s) for s in self._blocked]
            yield from _spread(off, weighted, "queue_wait" if is_service(window) else "other")

    def _gil_waits(self, ready: list[StackSample]) -> Weighted:
        """A wait after a read or a sleep is for the code that follows it. The call itself is not to blame."""
        after_calls = sum(sample.off for sample in ready if sample.instruction == "returning")
        running_cpu = sum(sample.cpu for sample in self._running)
        if not running_cpu:
            return [(sample.off, "gil_wait", sample) for sample in ready]
        in_place: Weighted = [(s.off, "gil_wait", s) for s in ready if s.instruction != "returning"]
        moved: Weighted = [(after_calls * s.cpu / running_cpu, "gil_wait", s) for s in self._running]
        return in_place + moved

    def _within_bytes_moved(self, window: ThreadWindow, charges: Iterator[Charge]) -> list[Charge]:
        """An event loop hands over the GIL at each read and write, so samples overstate those: bytes bound them."""
        kept = list(charges)
        sampled = sum(charge.seconds for charge in kept if charge.state == "transfer")
        if window.role not in ("event-loop", "scheduler") or not sampled:
            return kept
        self._moving_credit += window.moved / _SLOWEST_BYTES_A_SECOND
        share = min(self._moving_credit / sampled + 0.1, 1.0)
        self._moving_credit = min(max(self._moving_credit - sampled, 0.0), 0.5)
        moving = [charge._replace(seconds=charge.seconds * share) for charge in kept if charge.state == "transfer"]
        return [*(c for c in kept if c.state != "transfer"), *moving, Charge("compute", sampled * (1 - share), None)]

    @staticmethod
    def _running_state(window: ThreadWindow, sample: StackSample) -> State:
        if sample.purpose == "poll":
            return "queue_wait"
        if sample.purpose in ("serialize", "transfer") or (sample.purpose == "startup" and not window.engine):
            return _PURPOSES[sample.purpose]
        return "compute"

    @staticmethod
    def _blocked_state(window: ThreadWindow, sample: StackSample) -> State | None:
        if sample.instruction in _WANTING_THE_GIL and sample.purpose != "startup":
            return None
        if window.role in MAY_RUN_JOBS_CODE and not window.user and _hardly_runs_in_call(sample):
            return "queue_wait"  # A pool of threads has compiled queues, whose wait no stack shows.
        state = _PURPOSES.get(sample.purpose) or _INSTRUCTIONS.get(sample.instruction)
        if state in ("lock_wait", "transfer", "io") and is_service(window):
            is_in_job = window.role in MAY_RUN_JOBS_CODE and window.user and not sample.purpose
            return state if is_in_job else "queue_wait"
        return state


def _hardly_runs_in_call(sample: StackSample) -> bool:
    return sample.instruction == "call" and not sample.purpose and sample.cpu < 0.05 * sample.off


def _works_in_call(sample: StackSample) -> bool:
    """Whether a stack that can block is also one that uses the CPU."""
    if sample.purpose in ("startup", "serialize", "transfer", "drive", "helped"):
        return True
    return sample.cpu > 2 * sample.off and sample.purpose in ("", "poll")


def is_service(window: ThreadWindow) -> bool:
    """An engine's own thread: when it is blocked, it has nothing to do."""
    return not window.engine and window.role != "main" and (window.role is not None or not window.user)
