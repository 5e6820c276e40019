"""The replay, checked against the run that it was made from before it predicts anything."""

from collections.abc import Set

from diagnose.analyzers.diagnosis import Remedy
from diagnose.analyzers.replay.plan import Plan, make_plan
from diagnose.analyzers.replay.simulate import Outcome, simulate
from diagnose.analyzers.attribution.view import View

MAX_ERROR = 0.25


class Replay:
    def __init__(self, view: View) -> None:
        self._wall_s = view.wall_s
        self._plan: Plan | None = make_plan(view) if view.wall_s > 0 else None
        self._as_run = simulate(self._plan).wall_s if self._plan else 0.0
        self.error = float(abs(self._as_run - view.wall_s) / view.wall_s) if self._plan else None

    @property
    def trusted(self) -> bool:
        return self.error is not None and self.error <= MAX_ERROR

    def predict(self, mended: Set[Remedy] = frozenset(), workers: int | None = None) -> Outcome:
        """Scaled so that the run as it was comes out exactly. Ask only a trusted replay."""
        assert self._plan is not None
        outcome = simulate(self._plan, mended, workers)
        return Outcome(float(outcome.wall_s * self._wall_s / self._as_run), outcome.limits)
