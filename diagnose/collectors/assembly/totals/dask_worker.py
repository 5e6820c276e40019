"""The ledger of one Dask worker: its lanes' tasks, and what its free threads were waiting for."""

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.collectors.probe.wire import DaskWorkerWindow
from diagnose.recording.model import State, Worker

BACKGROUND_STATES: tuple[State, ...] = ("serialize", "transfer")


def display_name(name: str) -> str:
    """A local cluster only numbers its workers."""
    return f"Worker-{name}" if name.isdecimal() else name


def set_background(worker: Worker, background: NamedBuckets[State], width: float) -> None:
    worker.background_s = {state: background.total(state) for state in BACKGROUND_STATES}
    for state, series in background.series(width).items():
        worker.over_time[f"background_s.{state}"] = series


class DaskWorkerTotals(TimeTotals):
    def __init__(self, stacks: StackTable, start: float, address: str) -> None:
        super().__init__(stacks, start, address)
        self.address = address
        self.is_introduced = False
        self.memory_limit: int | None = None
        self.lanes: dict[int, int] = {}
        self.gauges: NamedBuckets[str] = NamedBuckets()
        self.background: NamedBuckets[State] = NamedBuckets()
        self._counters: dict[str, float] = {"spill_s": 0.0}
        self._dask_counters: dict[str, float] | None = None

    def count(self, start: float, end: float, amounts: dict[str, float]) -> None:
        for name, amount in amounts.items():
            self._counters[name] = self._counters.get(name, 0.0) + amount
            self.over_time.add(start, end, {f"counters.{name}": amount})

    def as_worker(self, process: int, engine: str, end: float, width: float, filler: State) -> Worker:
        worker = super().as_worker(process, engine, end, width, filler)
        worker.name = display_name(self.name)
        worker.address, worker.memory_limit_bytes = self.address, self.memory_limit or None
        worker.gauges, worker.counters = self.gauges.series(width), dict(self._counters)
        return worker

    def with_idle_time(
        self, seconds: float, levels: DaskWorkerWindow, lane_charges: list[Charge], background: dict[State, float]
    ) -> list[Charge]:
        """`background` is what the process's other threads did for this worker in the window."""
        room = max(seconds, 0.0) * self.threads
        busy_s = sum(charge.seconds for charge in lane_charges)
        if busy_s > room:  # Tasks that left the pool wait or run beside its threads.
            lane_charges = [charge for charge in lane_charges if charge.state != "queue_wait"]
            busy_s = sum(charge.seconds for charge in lane_charges)
        if busy_s > room:
            lane_charges = [charge._replace(seconds=charge.seconds * room / busy_s) for charge in lane_charges]
        idle = max(room - busy_s, 0.0)
        charges = list(lane_charges)
        reasons: list[tuple[State, float]] = [
            ("io", background.get("io", 0.0) * self.threads),
            ("startup", background.get("startup", 0.0) * self.threads),
            ("serialize", background.get("serialize", 0.0)),
            ("transfer", max(levels.fetching - background.get("serialize", 0.0), background.get("transfer", 0.0))),
            ("queue_wait", idle),
        ]
        for state, claimed in reasons:
            charges.append(Charge(state, min(claimed, idle), None))
            idle -= min(claimed, idle)
        return charges

    def add_levels(
        self, start: float, end: float, levels: DaskWorkerWindow, background: dict[State, float], late: bool
    ) -> None:
        self.background.add(start, end, {state: background.get(state, 0.0) for state in BACKGROUND_STATES})
        self.count(start, end, {"spill_s": background.get("io", 0.0)})
        spilled = levels.spilled_bytes * (end - start)
        self.gauges.add(start, end, {"ready": levels.ready, "paused": levels.paused, "spilled_bytes": spilled})
        self.gauges.add(start, end, {"managed_bytes": levels.managed_bytes})
        if levels.counters:
            if self._dask_counters is None:
                # Dask counts from the worker's start, which may lie before the watch.
                self._dask_counters = dict(levels.counters) if late else {}
            before = self._dask_counters
            self.count(start, end, {name: total - before.get(name, 0) for name, total in levels.counters.items()})
            before.update(levels.counters)
