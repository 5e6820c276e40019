"""The replay, checked against the run that it was made from before it predicts anything."""

from collections.abc import Sequence

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.faster_lines import saved_shares, with_faster_lines
from diagnose.analyzers.replay.plan import make_plan
from diagnose.analyzers.replay.simulate import Outcome, simulate
from diagnose.analyzers.timeline.samples import saved_seconds

MAX_ERROR = 0.25
_USUAL_UNEXPLAINED = 0.1
"""Sampling leaves up to this share of a run unexplained, mostly while processes start and stop."""


class Replay:
    def __init__(self, view: View, can_play: bool = True) -> None:
        self._view, self._wall_s = view, view.wall_s
        self._plan = make_plan(view) if can_play and not view.pacing.is_prevalent else None
        self.error: float | None = None
        if self._plan:
            self._as_run_s = simulate(self._plan).wall_s
            self.error = float(abs(self._as_run_s - view.wall_s) / view.wall_s)
            # The model copies a hole that it cannot explain, and copying is no proof that it understands the run.
            unexplained = self._plan.unexplained_s / view.wall_s
            if unexplained > _USUAL_UNEXPLAINED:
                self.error += unexplained

    @property
    def trusted(self) -> bool:
        return self.error is not None and self.error <= MAX_ERROR

    def gain(self, remedies: Sequence[Remedy]) -> float | None:
        """The wall time that they would save; None if there is no honest figure."""
        stated_s = sum(remedy.saves_s for remedy in remedies)
        modelled = [remedy for remedy in remedies if not remedy.saves_s]
        if self.trusted:
            left_s = self.predict(modelled).wall_s
            # A stated saving is of the run as it was, and shrinks with it.
            return max(self._wall_s - left_s * (1 - min(stated_s / self._wall_s, 1.0)), 0.0)
        if not self._view.run.workers and all(remedy.stacks for remedy in modelled):
            # One thread does it all, so each second that it saves is the job's.
            lines_s = saved_seconds(self._view, self._view.drivers[:1], saved_shares(modelled)).sum()
            return min(stated_s + float(lines_s), self._wall_s)
        return stated_s or None

    def predict(self, remedies: Sequence[Remedy] = (), workers: int | None = None) -> Outcome:
        """Scaled so that the run as it was comes out exactly. Ask only a trusted replay."""
        assert self._plan is not None
        shares = saved_shares(remedies)
        plan = with_faster_lines(self._view, self._plan, shares) if shares else self._plan
        outcome = simulate(plan, remedies, workers)
        return Outcome(float(outcome.wall_s * self._wall_s / self._as_run_s), outcome.limits)
