"""When a sample's time was spent."""

from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample


def over_time(view: Timeline, sample: Sample) -> Array:
    """Evenly, where only its total was kept."""
    if sample.when is None:
        return view.widths * (sample.seconds / max(view.wall_s, 1e-9))
    return view.sum([sample.when])
