"""The replay of a whole job that has too many tasks to play singly.

Even steps make all tasks alike, and would blend a stage of a few long ones into its neighbour of many tiny ones. So
such a job is the sum of its parts, each replayed alone.
"""

from collections.abc import Sequence

from diagnose.analyzers.parts import Part
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.faster_lines import saved_shares
from diagnose.analyzers.replay.model import Replay
from diagnose.analyzers.replay.plan import has_too_many_tasks
from diagnose.analyzers.replay.savings import Savings
from diagnose.analyzers.replay.simulate import Limit, Outcome
from diagnose.analyzers.timeline.samples import saved_seconds
from diagnose.analyzers.timeline.totals import Totals


class StagedReplay:
    trusted = True

    def __init__(self, whole: Part, replays: dict[Part, Replay]) -> None:
        self._view, self._replays = whole.view, list(replays.values())
        covered_s = sum(part.view.wall_s for part in replays)
        self.error = sum((each.error or 0.0) * part.view.wall_s for part, each in replays.items()) / covered_s
        self._rest_s = max(whole.view.wall_s - covered_s, 0.0)
        """Stages that are too small to be a part. They take as long with any number of workers."""
        rest = [stage for index, stage in whole.stages.items() if not any(index in part.stages for part in replays)]
        self._in_rest = whole.view.within([span for stage in rest for span in stage.spans])

    def gain(self, remedies: Sequence[Remedy]) -> float:
        """Of faster lines."""
        view, shares = self._view, saved_shares(remedies)
        by_lanes = saved_seconds(view, view.run.workers, shares) / view.peak_lanes
        in_rest_s = float((by_lanes + saved_seconds(view, view.drivers, shares)) @ self._in_rest)
        return min(in_rest_s, self._rest_s) + sum(each.gain(remedies) or 0.0 for each in self._replays)

    def predict(self, remedies: Sequence[Remedy] = (), workers: int | None = None) -> Outcome:
        outcomes = [each.predict(remedies, workers) for each in self._replays]
        limits: Totals[Limit] = Totals.of(pair for outcome in outcomes for pair in outcome.limits.items())
        return Outcome(self._rest_s + sum(outcome.wall_s for outcome in outcomes), limits)


JobReplay = Replay | StagedReplay


def replay_of_job(whole: Part, parts: list[Part], savings: Savings) -> JobReplay:
    if len(parts) > 1 and has_too_many_tasks(whole.view, whole.view.own_tasks):
        replays = {part: savings.replay(part) for part in parts}
        if all(each.trusted for each in replays.values()):
            return StagedReplay(whole, replays)
    return savings.replay(whole)
