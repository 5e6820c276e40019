"""Advice in the user's own names, with their line as it would read afterwards.

A finding comes with advice that holds for any job. Where the recording has the code, a writer replaces it.
"""

from msgspec.structs import replace

from diagnose.analyzers.advice import (
    awaiting,
    batching,
    caching,
    endless_waits,
    feeding,
    libraries,
    locks,
    sharing,
    starting,
    workers,
)
from diagnose.analyzers.advice.advice import Advice, Writer
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.recording.place import Place

_WRITERS: dict[str, Writer] = {
    action: writer
    for module in (batching, caching, endless_waits, feeding, locks, sharing, starting, workers)
    for action, writer in module.WRITERS.items()
}


def tailor(view: View, finding: Finding) -> Finding:
    """Changes `finding`, and returns it."""
    if finding.place and not finding.place.user:
        finding.place = _own_place(view) or finding.place
    remedy = finding.remedy
    if remedy and remedy.place and not remedy.place.user and finding.place:
        remedy = replace(remedy, place=finding.place)
    if remedy and (advice := _write(view, remedy)):
        finding.advice = advice.text
        finding.remedy = advice.remedy or remedy
        finding.place = advice.place or finding.place
    return finding


def _write(view: View, remedy: Remedy) -> Advice | None:
    has_event_loop = view.pacing.loop or view.engine.event_loop.offloading
    for writers in (libraries.WRITERS, _WRITERS, awaiting.WRITERS if has_event_loop else {}):
        if remedy.action in writers and (advice := writers[remedy.action](view, remedy)):
            return advice
    return None


def _own_place(view: View) -> Place | None:
    """Nobody would edit a library. Its work began at the line where the main process waits for it."""
    lines = seconds_by_line(view, view.drivers, "queue_wait", "lock_wait", "io", "compute").most_common(1)
    return lines[0][0] if lines else None
