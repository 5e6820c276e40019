"""When an idle worker is no loss, because something else is meant to set the pace."""

import numpy as np
from msgspec import Struct

from diagnose.analyzers.attribution.pipelines.event_loop import EventLoop, event_loop
from diagnose.analyzers.attribution.pipelines.loading import Loading, loadings
from diagnose.analyzers.attribution.pipelines.sides import Pipeline, queue_pipeline
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline

_MOSTLY = 0.5


class Pacing(Struct, frozen=True):
    loaders: list[Loading]
    """The longest wait first."""
    pipeline: Pipeline | None
    loop: EventLoop | None
    share: Array
    """Of each bucket. That part is judged by `analyzers.findings.pipelines`, and not by the workers' idle time."""
    is_prevalent: bool
    """It holds for most of the workers' time, so a replay of their tasks would predict nothing."""
    consumer_waits: Array | None
    """Where the workers only serve a consumer, which is then the one lane that counts: the seconds that it waited."""


def pacing_of(view: Timeline) -> Pacing:
    loaders, loop = loadings(view), event_loop(view)
    pipeline = None if loaders else queue_pipeline(view)
    share = sum((loading.share for loading in loaders), np.zeros(view.n))
    if pipeline and pipeline.is_judged_by_sides:
        share += pipeline.during / view.widths
    if loop:
        share += loop.held / view.widths
    # Where a worker's wait for work cannot be told from other waits, no cause can be charged.
    share = np.minimum(share + (not view.engine.is_recognized), 1.0)
    weights = view.lanes if view.run.workers else view.widths
    is_prevalent = bool(share @ weights > _MOSTLY * weights.sum())
    consumer_waits = None
    if pipeline and pipeline.has_full_queue:
        consumer_waits = pipeline.during * pipeline.limit.seconds["get"] / pipeline.span_s
    elif loaders and is_prevalent:
        takers = {loading.consumer.process for loading in loaders}
        consumer_waits = sum((loading.waits for loading in loaders), np.zeros(view.n)) / len(takers)
    return Pacing(loaders, pipeline, loop, share, is_prevalent, consumer_waits)
