"""A baseline beside a candidate, and how far the two can be compared."""

from functools import cached_property

from msgspec import Struct

from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.gate.rules import Rules
from diagnose.gate.runs import Figure, Measured, Side

FASTER = 0.9
"""A candidate that takes at most this share of the baseline's time is clearly faster."""


class Pair(Struct, dict=True):
    before: Side
    after: Side
    rules: Rules

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.before, self.after

    def both(self, figure: Figure) -> tuple[float, float]:
        return self.before.typical(figure), self.after.typical(figure)

    def growth(self, figure: Figure) -> float:
        before, after = self.both(figure)
        return after - before

    @cached_property
    def cores(self) -> tuple[float, float]:
        return self.both(lambda run: run.view.cores)

    @cached_property
    def lanes(self) -> tuple[float, float]:
        return self.both(lambda run: run.view.peak_lanes)

    @property
    def has_same_cores(self) -> bool:
        return self.cores[0] == self.cores[1]

    @property
    def has_same_layout(self) -> bool:
        return self.has_same_cores and self.lanes[0] == self.lanes[1]

    @property
    def scale(self) -> float:
        """By how much tasks and bytes may grow for no other reason than more workers or cores."""
        return max(self.lanes[1] / self.lanes[0], self.cores[1] / self.cores[0], 1.0)

    @property
    def has_same_processor(self) -> bool:
        before, after = ({h.processor for h in side.last.run.hosts if h.processor} for side in self.sides)
        return not before or not after or before == after

    def slowness(self, run: Measured) -> float:
        """How many times slower the machine was during `run` than it typically was for the baseline."""
        usual, now = (side.if_measured(lambda each: each.calibration_s) for side in self.sides)
        return run.calibration_s / usual if usual and now and run.calibration_s else 1.0

    @cached_property
    def is_faster(self) -> bool:
        """Good fixes often add tasks or bytes, and bring the next bottleneck to light."""
        before, after = self.both(lambda run: run.quiet_wall_s)
        return self.has_same_cores and after <= FASTER * before

    @cached_property
    def fixed_defect(self) -> str | None:
        """A defect of the baseline's that is gone. Its work was not the real work, so its times mean nothing."""
        before, after = ({finding.id for _, finding in side.alarms} for side in self.sides)
        return next((id for id in sorted(before - after) if CATALOGUE[id].kind == "wrong-result"), None)

    def costs_time(self, seconds: float, share: float = 0.1) -> bool:
        return seconds >= max(share * self.before.wall_s, 0.2)
