"""What the holder of a lock does meanwhile."""

from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place

_GUARDED_LINES = 10  # A guess at what follows `acquire()`, where no block shows it.


def under_lock(view: Timeline, waiting: Place) -> Totals[tuple[Place, str]]:
    """Time on the lines that the lock guards: the `with` block, or else the rest of the function."""
    held: Totals[tuple[Place, str]] = Totals()
    source = view.run.sources.get(waiting.file, {}).get(waiting.line)
    last = source.block_end if source and source.block_end else waiting.line + _GUARDED_LINES
    for sample in (sample for worker in view.run.workers for sample in worker.samples):
        for place in view.stack(sample.stack) if sample.state in ("compute", "io") else ():
            if (place.file, place.function) == (waiting.file, waiting.function) and waiting.line <= place.line <= last:
                held[place, sample.state] += sample.seconds
    return held
