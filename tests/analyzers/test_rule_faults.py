"""A step of the analysis that fails costs only its own part, and a fault of ours is never taken for good news."""

import pytest
from msgspec import json

from diagnose.analyzers import advice
from diagnose.analyzers import analyze as analysis
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.findings.resources import memory_growth
from diagnose.analyzers.replay import model
from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.probe import wire
from diagnose.gate import judge as judging
from diagnose.gate.judge import judge
from diagnose.gate.rules import Rules
from diagnose.recording.model import LOST_RECORDS, Gap, Host, Recording
from diagnose.recording.storage import file
from diagnose.workflows import outputs
from diagnose.workflows.gating.steps import Gating
from tests.support.pipelines import Pipeline
from tests.support.stored import FOLDER

pytestmark = pytest.mark.quick

UNSEEN = (
    "whether the job has the cause `memory-growth`, since diagnose failed at that "
    "(ZeroDivisionError: division by zero). DIAGNOSE_DEBUG=1 shows where."
)


def fail(*_, **__):
    raise ZeroDivisionError("division by zero")


@pytest.fixture
def broken_rule(monkeypatch):
    monkeypatch.setattr(memory_growth, "find", fail)
    monkeypatch.delenv("DIAGNOSE_DEBUG", raising=False)


def test_the_other_findings_are_still_reported(broken_rule):
    diagnosis = outputs.diagnose(Pipeline().straggling(10, 32).even(11, 28).run())

    assert (diagnosis.verdict, diagnosis.blind_spots) == ("straggler", [UNSEEN])


def test_the_job_is_not_called_healthy(broken_rule):
    diagnosis = outputs.diagnose(Pipeline().even(10, 20).run())

    assert (diagnosis.verdict, diagnosis.blind_spots) == ("inconclusive", [UNSEEN])


@pytest.mark.parametrize(("fail_on", "result"), [("memory-growth", "undecided"), ("straggler", "failed")])
def test_a_gate_can_fail_but_not_pass(broken_rule, fail_on, result):
    diagnosis = outputs.diagnose(Pipeline().straggling(10, 32).even(11, 28).run())

    gate = judge([diagnosis], Rules(fail_on=(fail_on,)))

    assert gate.result == result
    assert f"Not seen: {UNSEEN}" in gate.reasons


def test_the_error_comes_through_for_a_bug_report(broken_rule, monkeypatch):
    monkeypatch.setenv("DIAGNOSE_DEBUG", "1")

    with pytest.raises(ZeroDivisionError):
        outputs.diagnose(Pipeline().even(10, 20).run())


def test_a_job_whose_records_could_not_be_read_is_not_called_healthy(monkeypatch):
    run, assembler = Pipeline().even(10, 20).run(), Assembler(0.0)
    assert analyze(run).verdict == "healthy"
    monkeypatch.setattr(assembler, "_open_stream", fail)

    with pytest.raises(ZeroDivisionError):
        assembler.feed("worker", [json.encode(wire.Hello(7, 1, "", "3.11.0", time=0.0, clock=0.0))])
    run.gaps = assembler.build(run.job, Host("here", 2), None).gaps

    assert analyze(run).verdict == "inconclusive"


def test_a_finding_whose_advice_cannot_be_tailored_keeps_the_general_advice(monkeypatch):
    run = file.load(FOLDER / "communication_overhead.diagnose").runs[-1]
    monkeypatch.setattr(advice, "_write", fail)

    diagnosis = analyze(run, is_strict=False)

    assert diagnosis.verdict == "communication-overhead"
    assert diagnosis.findings[0].advice
    assert any(spot.startswith("how the advice for `communication-overhead`") for spot in diagnosis.blind_spots)


@pytest.mark.parametrize(("fail_on", "result"), [("memory-growth", "undecided"), ("straggler", "failed")])
def test_a_gate_can_fail_but_not_pass_once_records_were_lost(fail_on, result):
    run = Pipeline().straggling(10, 32).even(11, 28).run()
    run.gaps = [Gap(LOST_RECORDS, "some of what the probe measured.")]

    gate = judge([analyze(run)], Rules(fail_on=(fail_on,)))

    assert gate.result == result
    assert "Not seen: some of what the probe measured." in gate.reasons


def test_findings_stand_without_savings_if_the_replay_fails(monkeypatch):
    monkeypatch.setattr(model, "simulate", fail)

    diagnosis = analyze(Pipeline().straggling(10, 32).even(11, 28).run(), is_strict=False)

    assert (diagnosis.verdict, diagnosis.findings[0].saving_s, diagnosis.what_if) == ("straggler", None, [])
    assert diagnosis.blind_spots[0].startswith("what the fixes would save, since diagnose failed")


def test_a_run_that_cannot_be_cut_into_stages_is_judged_as_one(monkeypatch):
    monkeypatch.setattr(analysis, "cut", fail)

    diagnosis = analyze(Pipeline().straggling(10, 32).run(), is_strict=False)

    assert (diagnosis.verdict, len(diagnosis.stages)) == ("straggler", 1)
    assert diagnosis.blind_spots[0].startswith("the job's stages, since diagnose failed")


def test_the_ledger_stands_if_the_ranking_fails(monkeypatch):
    monkeypatch.setattr(analysis, "rank", fail)

    diagnosis = analyze(Pipeline().straggling(10, 32).even(11, 28).run(), is_strict=False)

    assert (diagnosis.verdict, diagnosis.findings, diagnosis.is_complete) == ("inconclusive", [], False)
    assert diagnosis.workers and diagnosis.efficiency


@pytest.mark.parametrize("step", ["what_if", "hot_lines"])
def test_the_verdict_stands_if_a_later_step_fails(monkeypatch, step):
    monkeypatch.setattr(analysis, step, fail)

    diagnosis = analyze(Pipeline().straggling(10, 32).even(11, 28).run(), is_strict=False)

    assert diagnosis.verdict == "straggler" and diagnosis.findings[0].saving_s
    assert "ZeroDivisionError" in diagnosis.blind_spots[0]


def test_a_gate_that_fails_to_judge_is_undecided_and_the_report_comes(monkeypatch, capsys):
    monkeypatch.setattr(judging, "baseline_checks", fail)
    for name in ("DIAGNOSE_DEBUG", "GITHUB_ACTIONS"):
        monkeypatch.delenv(name, raising=False)
    recording = Recording([Pipeline().straggling(10, 32).even(11, 28).run()], "")

    status = outputs.Outputs({}, [], Gating(Rules(), baseline=recording)).deliver(recording)

    report = capsys.readouterr().out
    assert status == 4
    assert "straggler" in report and "failed to judge the run" in report
