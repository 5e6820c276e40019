"""The ledger, clocks and stack samples of one worker or thread."""

from collections import defaultdict
from collections.abc import Iterable

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.assembly.totals.stacks import SampleTotals, StackTable
from diagnose.recording.model import STATES, Ledger, Sample, State, Worker

MAX_SAMPLES = 400


class TimeTotals:
    def __init__(self, stacks: StackTable, start: float, name: str = "") -> None:
        self.name = name
        self.threads = 1
        self.start = self.end = max(start, 0.0)
        self.over_time: NamedBuckets[str] = NamedBuckets()
        self.saw_run_queue = False
        self.last_stack: int | None = None
        self.last_state: State | None = None
        self._stacks = stacks
        self._states: NamedBuckets[State] = NamedBuckets()
        self._samples: dict[tuple[int, State], SampleTotals] = {}

    @property
    def cpu_s(self) -> float:
        return self.over_time.total("cpu_s")

    @property
    def tasks(self) -> int:
        return round(self.over_time.total("tasks"))

    def seconds_in(self, *states: State) -> float:
        return sum(map(self._states.total, states))

    def add(self, start: float, end: float, charges: Iterable[Charge], is_driver: bool = False) -> None:
        """A driver's samples always keep their times, since those tell why workers were idle."""
        by_state: defaultdict[State, float] = defaultdict(float)
        for charge in charges:
            by_state[charge.state] += charge.seconds
            if charge.stack is not None:
                sample = self._sample(charge.stack, charge.state, is_driver)
                sample.add(start, end, charge.seconds, charge.evidence, charge.outside)
        self._states.add(start, end, by_state)
        self.end = max(self.end, end)

    def ledger(self, width: float, end: float, filler: State) -> Ledger:
        """Summing to the lifetime up to `end`; the time after the last window goes to `filler`."""
        states: NamedBuckets[State] = NamedBuckets()
        states.buckets.update(self._states.buckets)
        states.buckets[filler] = states.buckets[filler].copy()
        states.buckets[filler].level(self.end, end, self.threads)
        totals = {state: states.total(state) for state in STATES}
        lifetime, reported = max(end - self.start, 0.0) * self.threads, sum(totals.values())
        if reported > lifetime:
            totals = {state: seconds * lifetime / reported for state, seconds in totals.items()}
        else:
            totals["other"] += lifetime - reported
        if not self.saw_run_queue:
            totals["other"] += totals.pop("cpu_wait")
        return Ledger(totals, states.series(width))

    def samples(self, width: float) -> list[Sample]:
        samples = (totals.build(stack, state, width) for (stack, state), totals in self._samples.items())
        return sorted(samples, key=lambda sample: -sample.seconds)

    def as_worker(self, process: int, engine: str, end: float, width: float, filler: State) -> Worker:
        return Worker(
            name=self.name,
            process=process,
            engine=engine,
            start=min(self.start, end),
            end=end,
            ledger=self.ledger(width, end, filler),
            threads=self.threads,
            tasks=self.tasks,
            cpu_s=self.cpu_s,
            samples=self.samples(width),
            last_stack=self.last_stack,
            last_state=self.last_state,
            over_time=self.over_time.series(width),
        )

    def _sample(self, stack: int, state: State, is_driver: bool) -> SampleTotals:
        if (stack, state) not in self._samples and len(self._samples) >= MAX_SAMPLES:
            stack = self._stacks.coarse(stack)
        if (stack, state) not in self._samples:
            self._samples[stack, state] = SampleTotals()
            if not is_driver:
                self._stacks.bound_times(self._samples[stack, state])
        return self._samples[stack, state]
