"""Dask's local processes get six tasks at a time, so one of them can get all the long ones."""

import pytest

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.scheduling._bundles import sent_in_bundles
from diagnose.recording.model import Submission
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

LINE = "out = dask.compute(*parts, scheduler='processes')"
BUNDLED = [back_to_back(6, 1.0), back_to_back(2, 1.0)]


def view_of(lanes, line=LINE, engine="dask", is_chain=False):
    run = timeline(lanes)
    place = record_source(run, f"{line}  # send")["send"]
    run.groups[0].place = place
    run.submissions = [Submission(place, "compute", 1, times=[0.0])]
    for worker in run.workers:
        worker.engine = engine
    for key, task in enumerate(run.tasks):
        task.key, task.needs = key, [key - 1] if is_chain and key else []
    return View(run)


def test_the_saving_is_what_handing_out_singly_would_gain():
    slip = sent_in_bundles(view_of(BUNDLED))

    assert slip.remedy.saves_s == pytest.approx(2.0, abs=0.1)
    assert slip.advice.endswith("dask.compute(*parts, scheduler='processes', chunksize=1)")


@pytest.mark.parametrize(
    "view",
    [
        view_of([back_to_back(6, 1.0)] * 2),
        view_of(BUNDLED, engine="distributed"),
        view_of(BUNDLED, line="dask.compute(*parts, chunksize=1)"),
        view_of([back_to_back(6, 1.0), back_to_back(2, 1.0, start=6)], is_chain=True),
    ],
    ids=["even shares", "an engine without bundles", "sent singly", "a chain"],
)
def test_bundles_are_not_blamed_for(view):
    assert sent_in_bundles(view) is None
