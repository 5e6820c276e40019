"""What findings and the replay look at: a timeline, with its lost time attributed."""

from functools import cached_property

from diagnose.analyzers.attribution.causes.early_calls import EarlyCall, early_call
from diagnose.analyzers.attribution.causes.early_joins import EarlyJoin, early_join, joined_in_a_row
from diagnose.analyzers.attribution.losses import Losses, charge_losses
from diagnose.analyzers.attribution.pipelines.pacing import Pacing, pacing_of
from diagnose.analyzers.attribution.repeats import Repeat, find_repeats
from diagnose.analyzers.attribution.work_shape import Shape, shape_of_work
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import READY_STATES

_THROUGHOUT, _LITTLE = 0.85, 0.1


class View(Timeline):
    @cached_property
    def pacing(self) -> Pacing:
        return pacing_of(self)

    @cached_property
    def losses(self) -> Losses:
        return charge_losses(self, self.pacing.share)

    @cached_property
    def early_call(self) -> EarlyCall | None:
        return early_call(self)

    @cached_property
    def early_join(self) -> EarlyJoin | None:
        return early_join(self)

    @cached_property
    def joins_in_a_row(self) -> list[Statement]:
        return joined_in_a_row(self)

    @cached_property
    def has_one_task_throughout(self) -> bool:
        """It computes all the time, so the job would end no sooner if the other tasks waited less."""
        least_s = _THROUGHOUT * self.wall_s
        long = (self.run.workers[task.worker] for task in self.run.tasks if task.end - task.start > least_s)
        return any(worker.threads == 1 and self.state_of([worker], "compute").sum() > least_s for worker in long)

    @cached_property
    def driver_does_the_work(self) -> bool:
        """It computes all the time, beside workers that only log, upload or keep watch."""
        computed_s = float(self.state_of(self.drivers, *READY_STATES).sum())
        return computed_s > _THROUGHOUT * self.wall_s and self.total("compute") < _LITTLE * computed_s

    @cached_property
    def repeats(self) -> list[Repeat]:
        return find_repeats(self)

    @cached_property
    def shape(self) -> Shape:
        return shape_of_work(self, self.losses)
