"""The search and its reports, with a bench that runs nothing."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.remedy import Remedy
from diagnose.errors import NotDeliveredError
from diagnose.fixes.outcome import Outcome
from diagnose.fixes.proof.sameness import Result
from diagnose.recording.model import Job, Run
from diagnose.recording.place import Place
from diagnose.reports.fix.exports import render_fix_json, render_fix_markdown
from diagnose.reports.fix.terminal import print_outcome
from diagnose.workflows.fix_hint import fix_command
from diagnose.workflows.fixing import delivery, search
from diagnose.workflows.fixing.bench import Stopped

SOURCE = b"print(sum(pool.imap(f, items)))\n"
RUN = Run(Job(["/env/python", "job.py", "a b"], 4.0, exit_code=0, ended_by="exit"), 0.1)


def diagnosis_of(script: Path):
    remedy = Remedy("batch", "dispatch", Place(str(script), 1, "<module>", True), 100)
    finding = Finding("scheduler-overhead", "Tasks are too small", [], "Use chunks.", remedy=remedy)
    return replace(analyze(RUN), findings=[finding])


class FakeBench:
    def __init__(self, script: Path, edited_run):
        same = SimpleNamespace(to_copy=lambda path: path, to_original=lambda path: path)
        self.workspace = SimpleNamespace(sources={script: SOURCE}, relocation=same, here=script.parent)
        self.edited_run, self.order = edited_run, ""

    def run(self, version, what, limit_s=None):
        self.order += "E" if version else "o"
        return self.edited_run(*version.values()) if version else Result(0, 4.0, "7", {})

    def record(self, version, what, limit_s):
        return self.run(version, what), RUN

    def need(self, runs, each_s):
        pass

    def last_errors(self):
        return ["ValueError: no"]

    def passes(self, check, limit_s):
        return check == "true" or self.order[-1] == "o"


@pytest.fixture
def searched(tmp_path, monkeypatch):
    script = tmp_path / "job.py"
    script.write_bytes(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(search, "diagnose", lambda run: diagnosis_of(script))

    def run(edited_run, check=None):
        bench, outcome = FakeBench(script, edited_run), Outcome(RUN.job.command, tmp_path)
        search.Search(bench, outcome, script, check, 0.0).improve()
        return outcome, bench

    return run


def faster(content):
    return Result(0, 1.0 if b"=400" in content else 2.0, "7", {})


def test_the_best_neighbour_is_proved_in_turns(searched):
    outcome, bench = searched(faster)
    assert [attempt.edit.summary for attempt in outcome.kept] == ["set `chunksize=400`"]
    assert outcome.times_s == (4.0, 1.0)
    assert bench.order.startswith("ooEEEoEoE")


@pytest.mark.parametrize(
    ("result", "check", "verdict"),
    [
        (Result(0, 1.0, "8", {}), None, "changed-result"),
        (Result(0, 1.0, "7", {"extra": ""}), None, "changed-result"),
        (Result(1, 1.0, "7", {}), None, "failed"),
        (None, None, "too-slow"),
        (Result(0, 3.9, "7", {}), None, "no-gain"),
        (Result(0, 1.0, "7", {}), "false", "changed-result"),
        (Result(0, 1.0, "8", {}), "true", "kept"),
    ],
)
def test_the_verdict_on_an_edit(searched, result, check, verdict):
    outcome, _ = searched(lambda content: result, check)
    assert outcome.attempts[0].verdict == verdict


def test_an_edit_that_is_right_only_at_first_is_dropped(searched):
    outputs = iter("7777")
    outcome, _ = searched(lambda content: Result(0, 1.0, next(outputs, "8"), {}))
    assert outcome.kept == []


def test_a_job_with_no_output_gets_no_trial(searched, monkeypatch):
    monkeypatch.setattr(FakeBench, "run", lambda *_: Result(0, 4.0, "", {}))
    with pytest.raises(Stopped, match="no output"):
        searched(faster)


def test_the_reports_and_apply(searched, tmp_path):
    outcome, _ = searched(faster)
    script = tmp_path / "job.py"
    delivery.write_patch(outcome, {script: SOURCE}, Path("fix.patch"))
    print_outcome(outcome, terminal := io.StringIO())
    assert "4.0 s → 1.0 s (4.0× faster, 3 runs each), same output" in terminal.getvalue()
    assert terminal.getvalue().endswith("Apply it: git apply fix.patch\n")
    assert "+print(sum(pool.imap(f, items, chunksize=400)))" in render_fix_markdown(outcome)
    assert json.loads(render_fix_json(outcome))["fix"]["edits"][0]["location"] == {"file": "job.py", "line": 1}

    script.write_bytes(SOURCE + b"# more\n")
    with pytest.raises(NotDeliveredError, match="has changed"):
        delivery.apply(outcome, {script: SOURCE})
    script.write_bytes(SOURCE)
    script.chmod(0o755)
    delivery.apply(outcome, {script: SOURCE})
    assert b"chunksize=400" in script.read_bytes()
    assert script.stat().st_mode & 0o777 == 0o755


def test_a_report_points_to_fix_only_if_there_is_an_edit_to_try():
    assert fix_command(diagnosis_of(Path("job.py"))) == "diagnose fix --python /env/python job.py 'a b'"
    assert fix_command(analyze(RUN)) is None
