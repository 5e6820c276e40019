"""Each loop of the zoo, from the probe's readings to the finding."""

import random
from unittest import mock

import pytest

from tests.loops import zoo
from tests.loops.harness import facts_of, findings_in, records_of


def findings(name: str, every: int = 9):
    def run(work):
        with mock.patch.object(zoo, "work", work):
            getattr(zoo, name)()

    random.seed(0)
    facts = facts_of(records_of(run, every))
    assert facts.loops
    facts.subnormal_penalty = facts.subnormal_penalty and 1.0
    return findings_in(facts)


@pytest.mark.parametrize(
    ("name", "limit", "course"),
    [
        ("while_on_tolerance", "250 iterations (`max_iter`)", "it needs about 580 more iterations"),
        ("for_else", "250 iterations (`steps`)", "goes up and down"),
        ("generator_consumer", "250 iterations (`budget`)", "has stood at 0.001 since about iteration 52"),
        ("generator_solver", "250 iterations (`rounds`)", "diverges"),
        ("state_on_self", "250 iterations (`self.settings.passes`)", "`self.settings.precision` (1e-10); it was still"),
        ("closure", "250 iterations (`limit`)", "it needs about 1,400 more iterations"),
        ("flag_and_nan", "251 iterations (`options.max_steps`)", "NaN or infinite since about iteration 17"),
        ("inline_norm", "250 iterations (`sweeps`)", "the change of `x` was still falling"),
        ("allclose", "250 iterations (`sweeps`)", "`np.allclose(new, x, atol=0)` holds"),
        ("countdown", "250 iterations (`tries`)", "still falling"),
        ("series", "250 iterations (`max_terms`)", "`abs(term)` is below `1e-09`"),
    ],
)
def test_a_loop_that_runs_to_its_limit_is_found(name, limit, course):
    [finding] = findings(name)
    assert (finding.id, finding.severity) == ("iteration-cap-hit", "critical")
    assert limit in finding.evidence[0]
    assert course in finding.evidence[1]
    assert finding.place.file == zoo.__file__
    assert finding.saving_s is None
    assert finding.curves


def test_a_test_that_is_out_of_sight_is_known_by_its_name():
    [finding] = findings("named_test")

    assert (finding.id, finding.severity) == ("iteration-cap-hit", "critical")
    assert finding.evidence[1] == "It stops when `monitor.converged` holds."


def test_a_loop_whose_test_is_turned_off_is_meant_to_run_to_its_end():
    assert findings("turned_off") == []


def test_floats_that_are_tested_for_equality_get_a_tolerance():
    [finding] = findings("exactly_zero")

    assert (finding.id, finding.severity) == ("iteration-cap-hit", "critical")
    assert "`miss == 0` holds, but rounding keeps the two sides about 4e-16 apart" in finding.evidence[1]
    assert finding.advice.endswith("\nabs(miss) < 1e-9")


def test_a_test_of_identity_is_told_to_compare_values():
    [finding] = findings("same_object")

    assert (finding.id, finding.severity) == ("iteration-cap-hit", "critical")
    assert finding.advice.endswith("\nnumpy.allclose(new, x)")


def test_a_state_that_has_become_nan_has_not_settled():
    [finding] = findings("blows_up")

    assert (finding.severity, finding.remedy.action) == ("warning", "smaller-steps")
    assert "`w` had become NaN or infinite" in finding.evidence[0]


def test_a_tolerance_that_floats_cannot_reach_is_to_be_loosened():
    [finding] = findings("finer_than_floats")

    assert finding.advice.startswith("Floats have about 16 digits, so `high - low` can hardly get smaller.")


def test_calls_too_short_to_follow_are_judged_together():
    [finding] = findings("many_short_calls", every=331)
    assert finding.severity == "critical"
    assert "in calls that hold about" in finding.evidence[0]
    assert findings("many_short_calls_converge", every=331) == []


@pytest.mark.parametrize(
    "name",
    [
        "state_on_self_converges",
        "converges_late",
        "fixed_count",
        "search",
        "scans_for_equal_neighbours",
        "random_search",
        "retry",
        "escape_time",
        "ruin",
        "counts_to_one",
        "orbit",
        "cools_down",
        "patience",
        "deadline_not_met",
        "same_sum_again",
        "nothing_to_add",
    ],
)
def test_an_innocent_loop_gets_no_finding(name):
    assert findings(name) == []


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("zero_rate", "`w` never changed in 100 iterations, and `loss` stays at 18.86."),
        ("update_is_lost", "`w` never changed in 250 iterations, and `history` stays at 18.86."),
        ("step_too_small_on_batches", "`w` never changed in 250 iterations."),
        ("stalled_on_self", "`model.weights` never changed in 100 iterations"),
    ],
)
def test_a_loop_that_never_moves_is_stalled(name, told):
    [finding] = findings(name)
    assert (finding.id, finding.severity, finding.saving_s) == ("stalled-progress", "critical", None)
    assert told in finding.evidence[0]


@pytest.mark.parametrize("every", [9, 110])
def test_a_loop_that_settles_is_not_stalled_even_if_first_seen_settled(every):
    [finding] = findings("settles", every)
    assert (finding.id, finding.severity) == ("iteration-cap-hit", "note")
    assert "`x` had stopped changing by iteration 10" in finding.evidence[0]


def test_the_data_in_a_loss_that_the_loop_never_reads_is_no_parameter():
    [finding] = findings("stalled_with_a_loss_for_afterwards", every=50)

    assert finding.id == "stalled-progress"
    assert "learns nothing: `weights` never changed" in finding.evidence[0]


def test_subnormals_are_found_in_a_real_array():
    [finding] = findings("decays_to_subnormal")
    assert (finding.id, finding.severity) == ("subnormal-slowdown", "note")
    assert "100% of `signal` (float32) is subnormal from about iteration 134 on" in finding.evidence[0]
    assert "harmless on this CPU" in finding.evidence[0]


def test_a_slowdown_with_no_subnormals_gets_its_change_point_and_no_guess():
    [finding] = findings("slows_part_way")
    assert finding.severity == "note"
    assert finding.evidence[0].startswith("From about iteration 197 on")
    assert "no subnormal floats in sight" in finding.evidence[0]


def test_a_call_is_known_to_be_over_by_the_first_sample_outside_it():
    def solve(work):
        for _ in range(90):
            work()

    def job(work):
        solve(work)
        work(), work(), work()

    [loop] = facts_of(records_of(job, every=3)).loops
    assert loop.calls[0].ended_by == pytest.approx(loop.calls[0].times[-1] + 0.006)
