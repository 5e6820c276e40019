"""The moments that a timeline marks: deaths and spills."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from diagnose.analyzers.attribution.deaths import deaths
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.timeline.series import bucket_count, dense
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Run
from diagnose.reports.text import plain


class Mark(NamedTuple):
    time: float
    text: str
    worker: int | None


def marks(diagnosis: Diagnosis) -> list[Mark]:
    return sorted([*_spills(diagnosis.run), *_deaths(diagnosis.run)], key=lambda mark: mark.time)


def _mark(run: Run, time: float, what: str, worker: int | None) -> Mark:
    return Mark(time, plain(f"{'a worker' if worker is None else run.workers[worker].name} {what}"), worker)


def _deaths(run: Run) -> Iterator[Mark]:
    for death in deaths(Timeline(run)):
        if death.time >= 0:
            yield _mark(run, death.time, "was killed for its memory" if death.memory_kill else "died", death.worker)


def _spills(run: Run) -> Iterator[Mark]:
    for index, worker in enumerate(run.workers):
        if "spilled_bytes" in worker.gauges:
            on_disk = dense(worker.gauges["spilled_bytes"], bucket_count(run)) > 0
            for bucket in np.flatnonzero(np.diff(on_disk.astype(int), prepend=0) > 0).tolist():
                yield _mark(run, bucket * run.bucket_s, "began to spill to disk", index)
