"""The ledger of one Dask worker: its lanes' tasks, and what its free threads were waiting for."""

from collections import defaultdict

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.collectors.assembly.totals.times import StackTable, TimeTotals
from diagnose.collectors.probe.wire import DaskWorkerWindow
from diagnose.recording.model import State


class DaskWorkerTotals(TimeTotals):
    def __init__(self, stacks: StackTable, start: float, address: str) -> None:
        super().__init__(stacks, start)
        self.address = self.name = address
        self.is_introduced = False
        self.threads = 1
        self.memory_limit: int | None = None
        self.lanes: dict[int, int] = {}
        self.gauges: defaultdict[str, Buckets] = defaultdict(Buckets)
        self.counters: dict[str, float] = {"spill_s": 0.0}
        self.background: defaultdict[State, float] = defaultdict(float, {"serialize": 0.0, "transfer": 0.0})
        self._counted_before: dict[str, float] | None = None

    def add_window(
        self,
        end: float,
        levels: DaskWorkerWindow,
        lane_charges: list[Charge],
        background: dict[State, float],
        late: bool,
    ) -> None:
        """`background` is what the process's other threads did for this worker in the window."""
        start = self.end
        room = max(end - start, 0.0) * self.threads
        busy = sum(charge.seconds for charge in lane_charges)
        if busy > room:  # Tasks that left the pool run beside its threads.
            lane_charges = [charge._replace(seconds=charge.seconds * room / busy) for charge in lane_charges]
        idle = max(room - busy, 0.0)
        charges = list(lane_charges)
        reasons: list[tuple[State, float]] = [
            ("io", background.get("io", 0.0) * self.threads),
            ("startup", background.get("startup", 0.0) * self.threads),
            ("serialize", background.get("serialize", 0.0)),
            ("transfer", max(levels.fetching - background.get("serialize", 0.0), background.get("transfer", 0.0))),
            ("queue_wait", idle),
        ]
        for state, seconds in reasons:
            charges.append(Charge(state, min(seconds, idle), None))
            idle -= min(seconds, idle)
        self.add(start, end, charges)
        self.background["serialize"] += background.get("serialize", 0.0)
        self.background["transfer"] += background.get("transfer", 0.0)
        self.counters["spill_s"] += background.get("io", 0.0)
        self.gauges["ready"].add(start, end, levels.ready)
        self.gauges["paused"].add(start, end, levels.paused)
        self.gauges["spilled_bytes"].level(start, end, levels.spilled_bytes)
        if levels.counters:
            if self._counted_before is None:
                self._counted_before = levels.counters if late else {}
            self.counters.update({name: n - self._counted_before.get(name, 0) for name, n in levels.counters.items()})
