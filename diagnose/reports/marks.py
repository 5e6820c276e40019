"""The moments that a timeline marks: deaths and spills."""

from typing import NamedTuple

import numpy as np

from diagnose.analyzers.attribution.deaths import deaths
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.reports.text import plain


class Mark(NamedTuple):
    time: float
    text: str
    worker: int | None


def marks(diagnosis: Diagnosis) -> list[Mark]:
    view, found = Timeline(diagnosis.run), []

    def mark(time: float, what: str, worker: int | None) -> None:
        name = "a worker" if worker is None else view.run.workers[worker].name
        found.append(Mark(time, plain(f"{name} {what}"), worker))

    for index, worker in enumerate(view.run.workers):
        on_disk = view.sum([worker.gauges.get("spilled_bytes")]) > 0
        for bucket in np.flatnonzero(np.diff(on_disk.astype(int), prepend=0) > 0).tolist():
            mark(bucket * view.run.bucket_s, "began to spill to disk", index)
    for death in deaths(view):
        if death.time >= 0:
            mark(death.time, "was killed for its memory" if death.memory_kill else "died", death.worker)
    return sorted(found, key=lambda each: each.time)
