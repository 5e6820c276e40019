"""The stages that a finding is given, and how ranking judges it by them."""

import pytest

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding, Stage
from diagnose.analyzers.parts import Part
from diagnose.analyzers.ranking import rank
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.savings import Savings
from diagnose.analyzers.timeline.windows.spliced import Spliced
from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.recording.model import Sample
from diagnose.recording.place import Place
from tests.support.timelines import IN_TASK, PREPARE, SUBMIT, back_to_back, timeline


def test_a_loss_that_only_touches_the_working_stage_goes_to_the_stage_that_holds_it():
    edge = 4.7250000000000005  # Rounding makes the overlap of the stage that ends here a little less than 0.
    stages = {0: Stage("startup", [(0.0, 4.0)]), 1: Stage("parallel", [(4.0, edge)])}
    part = Part(None, stages, Spliced([(0.0, 6.0)]), [])
    spans = [(3.7750000000000004, 3.9250000000000003), (edge, 4.75)]

    assert part.adopt(Finding("communication-overhead", "title", [], "advice", spans=spans)).stages == [0]


@pytest.mark.parametrize(
    ("place", "stage"),
    [
        (IN_TASK, 1),
        (Place(IN_TASK.file, IN_TASK.line - 1, IN_TASK.function, user=True), 1),
        (Place(IN_TASK.file, 90, "never_sampled", user=True), 0),
    ],
)
def test_a_finding_with_no_times_goes_to_the_stage_that_ran_its_line(place, stage):
    run = timeline([back_to_back(20, 1.0)] * 2)
    when = Buckets()
    when.level(15, 20, 1.0)
    for worker in run.workers:
        worker.samples = [Sample(1, "compute", 5.0, when.series(run.bucket_s))]
    whole = Part.whole(View(run), [Stage("parallel", [(0.0, 15.0)]), Stage("parallel", [(15.0, 20.0)])])

    assert whole.adopt(Finding("iteration-cap-hit", "title", [], "advice", place=place)).stages == [stage]


@pytest.mark.parametrize(("lost_until", "severity"), [(4.0, "warning"), (2.5, "note")])
def test_a_loss_that_begins_in_the_setup_is_judged_by_the_stage_that_loses_most(lost_until, severity):
    """A loop builds a graph, and the first call optimizes it."""
    stages = [
        Stage("serial", [(0.0, 2.0)], PREPARE),
        Stage("parallel", [(2.0, 5.0)], SUBMIT),
        Stage("parallel", [(5.0, 20.0)]),
    ]
    whole = Part.whole(View(timeline([back_to_back(20, 1.0)] * 2)), stages)
    finding = Finding("scheduler-overhead", "title", [], "advice", place=PREPARE, lost_s=2.5)
    finding.spans, finding.remedy = [(lost_until - 2.5, lost_until)], Remedy("one-step", "dispatch", saves_s=2.5)

    [ranked] = rank(whole, Savings(whole), [(whole, whole.adopt(finding))])

    assert (ranked.stages[0], ranked.severity) == (0, severity)
