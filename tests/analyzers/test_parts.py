"""A finding is always given a stage, since ranking asks for its worst one."""

from diagnose.analyzers.diagnosis import Finding, Stage
from diagnose.analyzers.parts import Part
from diagnose.analyzers.timeline.spliced import Spliced


def test_a_loss_that_only_touches_the_working_stage_goes_to_the_stage_that_holds_it():
    edge = 4.7250000000000005  # Rounding makes the overlap of the stage that ends here a little less than 0.
    stages = {0: Stage("startup", [(0.0, 4.0)]), 1: Stage("parallel", [(4.0, edge)])}
    part = Part(None, stages, Spliced([(0.0, 6.0)]), [])
    spans = [(3.7750000000000004, 3.9250000000000003), (edge, 4.75)]

    assert part.adopt(Finding("communication-overhead", "title", [], "advice", spans=spans)).stages == [0]
