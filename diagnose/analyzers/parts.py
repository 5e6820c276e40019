"""The parts of a run that are judged alone: each large stage, with the serial code that leads up to it."""

from statistics import median

import numpy as np
from msgspec import Struct

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding, Stage
from diagnose.analyzers.timeline.stacks import time_at
from diagnose.analyzers.timeline.stages.stage_run import stage_run, time_of, workers_of
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.timeline.windows.spliced import Spliced
from diagnose.recording.place import Place

_LARGE_SHARE = 0.07  # A smaller part cannot lose enough to warn of. It also bounds the number of parts.
_SHORTEST_TURN_S, _FEWEST_BUCKETS = 0.25, 3  # Ledgers are blurred over about this long.
_HURT_SHARE = 0.2  # Of a finding's time in its worst stage. Less may be blur from next door.


class Part(Struct, eq=False):
    view: View
    stages: dict[int, Stage]
    """By their index among all."""
    spliced: Spliced
    workers: list[int]
    """The index in the whole run of each of its workers."""

    @classmethod
    def whole(cls, view: View, stages: list[Stage]) -> "Part":
        return cls(view, dict(enumerate(stages)), Spliced([(0.0, view.wall_s)]), list(range(len(view.run.workers))))

    @property
    def working_s(self) -> float:
        return _working_s(self.stages)

    def adopt(self, finding: Finding) -> Finding:
        """Puts what was found in this part in terms of the whole run, and names the stages that it hurts."""
        finding.spans = [piece for span in finding.spans for piece in self.spliced.in_run(*span)]
        finding.workers = [self.workers[index] for index in finding.workers]
        finding.stages = self._stages_hurt(finding)
        return finding

    def _stages_hurt(self, finding: Finding) -> list[int]:
        at_its_line = [index for index, stage in self.stages.items() if stage.place and stage.place == finding.place]
        working = {index: stage for index, stage in self.stages.items() if stage.kind != "startup"} or self.stages
        if not finding.spans:
            return at_its_line or [self._stage_that_ran(finding.place, working)]
        lost = Spliced(finding.spans)
        hit = Totals.of((index, lost.overlap(*span)) for index, stage in working.items() for span in stage.spans)
        if not any(hit.values()):
            hit = Totals.of((index, lost.overlap(*span)) for index, each in self.stages.items() for span in each.spans)
        hurt = [index for index, seconds in hit.most_common(len(hit)) if seconds >= _HURT_SHARE * max(hit.values())]
        return sorted(hurt, key=lambda index: index not in at_its_line)

    def _stage_that_ran(self, line: Place | None, stages: dict[int, Stage]) -> int:
        """The one that spent the most time there; else the longest."""
        held = time_at(self.view, line) if line else np.zeros(self.view.n)

        def seconds(stage: Stage) -> float:
            return sum(float(self.view.between(held, *map(self.spliced.clock, span))) for span in stage.spans)

        return max(stages, key=lambda index: (seconds(stages[index]), stages[index].wall_s))


def split(whole: Part) -> list[Part]:
    """Stages that are too short to tell apart, in all or in each turn, are judged together."""
    view = whole.view
    large: list[dict[int, Stage]] = []
    blurred: list[dict[int, Stage]] = []
    for stages in _with_lead_ins(whole.stages):
        if _stands_alone(view, stages):
            large.append(stages)
        elif blurred and _takes_turns(blurred[-1], stages):
            blurred[-1].update(stages)
        else:
            blurred.append(stages)
    rest: dict[int, Stage] = {}
    for stages in blurred:
        if _working_s(stages) >= _LARGE_SHARE * view.wall_s:
            large.append(stages)
        else:
            rest.update(stages)
    if _working_s(rest) >= _LARGE_SHARE * view.wall_s:
        large.append(rest)
    if len(large) < 2 or view.joins_in_a_row:  # That fault lies between the stages.
        return [whole]
    return [_part(view, stages) for stages in large]


def _with_lead_ins(stages: dict[int, Stage]) -> list[dict[int, Stage]]:
    """Serial code starves the workers of the call after it. The last call also gets what follows it."""
    groups: list[dict[int, Stage]] = []
    waiting: dict[int, Stage] = {}
    for index, stage in stages.items():
        waiting[index] = stage
        if stage.kind == "parallel":
            groups.append(waiting)
            waiting = {}
    if groups:
        groups[-1].update(waiting)
    return groups


def _takes_turns(earlier: dict[int, Stage], later: dict[int, Stage]) -> bool:
    end = max(stage.spans[-1][1] for stage in earlier.values())
    return any(stage.start_s < end for stage in later.values())


def _working_s(stages: dict[int, Stage]) -> float:
    return sum(stage.wall_s for stage in stages.values() if stage.kind != "startup")


def _stands_alone(view: View, stages: dict[int, Stage]) -> bool:
    call = next(stage for stage in stages.values() if stage.kind == "parallel")
    typical_turn_s = median(end - start for start, end in call.spans)
    is_sharp = len(call.spans) == 1 or typical_turn_s >= max(_SHORTEST_TURN_S, _FEWEST_BUCKETS * view.run.bucket_s)
    return is_sharp and _working_s(stages) >= _LARGE_SHARE * view.wall_s


def _part(view: View, stages: dict[int, Stage]) -> Part:
    time = time_of(stages.values())
    return Part(View(stage_run(view, list(stages.values()))), stages, time, workers_of(view, time))
