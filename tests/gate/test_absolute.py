import pytest

from diagnose.gate.rules import Acceptance
from diagnose.recording.model import Gap
from tests.support.versions import crashed, even, failed, gate, lossy, pickling, unobserved


def test_a_forbidden_finding_fails_with_its_line():
    found = gate(pickling(0.6), fail_on=("any",))
    assert failed(found) == ["fail-on communication-overhead"]
    assert "job.py:20" in found.reasons[0] and "96 MB `Model`" in found.reasons[0]


def test_other_findings_and_notes_pass():
    assert gate(pickling(0.6), fail_on=("straggler",)).result == "passed"
    assert gate(pickling(0.1), fail_on=("any",)).reasons == ["No warning was found."]


@pytest.mark.parametrize(
    ("where", "result"),
    [
        ({}, "passed"),
        ({"file": "job.py", "function": "main"}, "passed"),
        ({"file": "job\\job.py"}, "passed"),
        ({"file": "ob.py"}, "failed"),
        ({"file": "job.py", "function": "other"}, "failed"),
    ],
)
def test_a_finding_is_accepted_only_at_its_place(where, result):
    accept = (Acceptance("communication-overhead", "The model changes.", **where),)
    found = gate(pickling(0.6), fail_on=("any",), accept=accept)
    assert found.result == result
    assert ("The model changes." in found.reasons[0]) == (result == "passed")


@pytest.mark.parametrize(
    ("rule", "met", "broken"),
    [
        ("min_efficiency", 0.39, 0.41),
        ("max_wall", 12.6, 12.4),
        ("max_memory", 3.1e8, 2.9e8),
        ("max_serialized", 3.9e9, 3.8e9),
        ("max_share", {"serialize": 0.61}, {"serialize": 0.59}),
    ],
)
def test_budgets(rule, met, broken):
    run = pickling(0.6)
    run.processes[0].peak_rss_bytes = 300_000_000
    assert gate(run, **{rule: met}).result == "passed"
    assert gate(run, **{rule: broken}).result == "failed"


@pytest.mark.parametrize(
    "rule",
    [
        {"fail_on": ("straggler",)},
        {"min_efficiency": 0.1},
        {"max_memory": 1e12},
        {"max_serialized": 1e12},
        {"max_share": {"io": 1.0}},
    ],
)
def test_what_was_not_observed_is_no_pass(rule):
    assert gate(unobserved(), **rule).result == "undecided"


def test_a_rule_that_needs_the_probe_is_undecided_without_it():
    run = even()
    for process in run.processes:
        process.probed = False
    assert gate(run, fail_on=("iteration-cap-hit",)).result == "undecided"
    assert gate(run, fail_on=("straggler",)).result == "passed"


@pytest.mark.parametrize("run", [even(0.01), crashed(), even(gaps=[Gap("spool-deleted", "the inside.")])])
def test_a_doubtful_run_is_no_pass(run):
    assert gate(run, fail_on=("any",)).result == "undecided"


def test_a_failure_outranks_a_doubt():
    assert gate(unobserved(), fail_on=("any",), max_wall=1).result == "failed"


def test_low_efficiency_from_other_programs_is_not_the_jobs_fault():
    crowded = even(0.5, shares={"compute": 0.5, "cpu_wait": 0.5})
    assert gate(crowded, min_efficiency=0.8).result == "undecided"


def test_most_runs_decide_but_one_wrong_result_is_enough():
    assert gate([even(), even(), pickling(0.6)], fail_on=("any",)).result == "passed"
    assert gate([pickling(0.6), pickling(0.6), even()], fail_on=("any",)).result == "failed"
    assert gate([lossy(), even(), even()], fail_on=("any",)).result == "failed"
