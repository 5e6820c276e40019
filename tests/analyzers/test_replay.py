"""What the replay must not be fooled by: holes in a run, and tasks that were not kept."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.timelines import back_to_back, timeline

AROUND_A_HOLE = [back_to_back(5, 1.0) + back_to_back(5, 1.0, start=35)] * 2


def test_a_hole_that_nothing_explains_is_the_replay_s_error():
    diagnosis = analyze(timeline(AROUND_A_HOLE))

    assert diagnosis.replay_error == pytest.approx(30 / 40, abs=0.02)
    assert (diagnosis.verdict, diagnosis.what_if, diagnosis.sizing) == ("inconclusive", [], None)


def test_the_same_hole_is_modelled_if_the_driver_works_in_it():
    diagnosis = analyze(timeline(AROUND_A_HOLE, driver=[(5, 35, {"compute": 1.0})]))

    assert diagnosis.replay_error < 0.01
    assert diagnosis.findings[0].saving_s == pytest.approx(15, rel=0.05)


@pytest.mark.parametrize(
    ("count", "kept"),
    [(4_000, lambda n: True), (8_000, lambda n: True), (8_000, lambda n: n < 5_000 or n % 50 == 0)],
    ids=["few", "many", "thinned"],
)
def test_repeated_work_ranks_alike_however_many_tasks_were_kept(count, kept):
    run = timeline([back_to_back(count // 2, 80 / count)] * 2)
    for number, task in enumerate(run.tasks):
        task.key = number % (count * 3 // 4)
    run.tasks = [task for number, task in enumerate(run.tasks) if kept(number)]

    [finding] = analyze(run).findings
    assert (finding.id, finding.severity) == ("repeated-work", "warning")
    assert finding.saving_s == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("count", [2_000, 8_000])
def test_a_straggler_ranks_alike_among_few_and_many_tasks(count):
    short = back_to_back(count // 4, 120 / count)
    run = timeline([short, short, short, [*short[: count // 8], (15, 42)]])

    [finding] = analyze(run).findings
    assert (finding.id, finding.severity) == ("straggler", "warning")


@pytest.mark.parametrize("count", [2_048, 8_192])
def test_waiting_for_each_result_ranks_alike_among_few_and_many_tasks(count):
    each = 40 / count
    lanes = [back_to_back(count // 2, each, start=lane * each, every=2 * each) for lane in range(2)]

    finding = analyze(timeline(lanes, submitted=[number * each for number in range(count)])).findings[0]
    assert (finding.id, finding.severity) == ("starvation", "critical")
