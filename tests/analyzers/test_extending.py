"""An engine and a finding are each added as new modules, in a copy of the package, with no edit to any other."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import diagnose
from diagnose.recording.model import Recording
from diagnose.recording.storage import file
from tests.support.timelines import back_to_back, timeline

PROFILE = """
from diagnose.analyzers.engines.profile import Profile

PROFILE = Profile(
    name="toy",
    code={"more-threads": "toy.Crew(threads={value})", "even-count": "toy.Crew({value})"},
    usual_fixes={"io-bound": "Raise `threads`."},
)
"""
HOOKS = """
from ..accounting.accounts import WAIT
from ._wrappers import name_of


def hook_crew(probe, module):
    def run_task(run, crew, function, item):
        account = probe.local.account
        if account.engine is None:
            account.become_lane("toy")
        account.begin_task(*name_of(function))
        try:
            return run(crew, function, item)
        finally:
            account.end_task(WAIT)

    probe.patches.wrap(module.Crew, "_run", run_task)


HOOKS = {"toy": hook_crew}
"""
LIBRARY = """
import threading


class Crew:
    def __init__(self, threads):
        self.threads = threads

    def _run(self, function, item):
        function(item)

    def map(self, function, items):
        items = iter(items)
        work = lambda: [self._run(function, item) for item in items]
        threads = [threading.Thread(target=work) for _ in range(self.threads)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
"""
FINDING = """
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy

ENTRY = Entry(id="odd-workers", gist="one worker has no partner", meaning="Pairs.", recognised="By counting.")


def find(view):
    if view.peak_lanes % 2:
        remedy = Remedy("even-count", None, view.main_place, view.peak_lanes + 1)
        advice = advise(view.engine, "Add one.", remedy)
        yield Finding(ENTRY.id, "Odd workers", ["One is alone."], advice, place=remedy.place, remedy=remedy)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in a folder whose `diagnose` is the extended copy."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(diagnose.__file__).parent, folder / "diagnose")
    (package / "analyzers/engines/profiles/toy.py").write_text(PROFILE)
    (package / "collectors/probe/engines/toy.py").write_text(HOOKS)
    (folder / "toy.py").write_text(LIBRARY)
    (package / "analyzers/findings/scheduling/odd_workers.py").write_text(FINDING)
    run = timeline([back_to_back(40, 1.0)] * 3, shares={"compute": 0.25, "io": 0.75})
    for worker in run.workers:
        worker.engine = "toy"
    file.save(Recording([run]), folder / "toy.diagnose")

    def call(*arguments):
        return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, encoding="utf-8")

    return call


def test_the_report_has_the_new_finding_in_the_new_engine_s_words_and_a_gate_can_fail_on_it(python):
    result = python("-m", "diagnose", "check", "toy.diagnose", "--fail-on", "odd-workers", "--json", "-")

    report = json.loads(result.stdout)
    code = {finding["id"]: finding["advice"].splitlines()[-1] for finding in report["findings"]}
    assert code == {"io-bound": "toy.Crew(threads=12)", "odd-workers": "toy.Crew(4)"}
    assert (result.returncode, report["gate"]["reasons"]) == (3, ["Found odd-workers at job.py:20. One is alone."])


def test_a_real_job_on_the_new_engine_has_workers_tasks_and_the_new_finding(python, tmp_path):
    job = "import time, toy; toy.Crew(3).map(time.sleep, [0.2] * 30)"
    result = python("-m", "diagnose", "run", "--json", tmp_path / "report.json", "--", sys.executable, "-c", job)

    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["job"]["engines"] == ["toy"]
    assert (len(report["workers"]), sum(worker["tasks"] for worker in report["workers"])) == (3, 30)
    assert any(finding["advice"].endswith("toy.Crew(4)") for finding in report["findings"])


def test_explain_knows_both(python):
    assert "one worker has no partner" in python("-m", "diagnose", "explain").stdout
    assert "- toy: Raise `threads`." in python("-m", "diagnose", "explain", "io-bound").stdout


def test_the_manual_and_the_schema_follow(python):
    manual = "from diagnose.reports.terminal.explanations import manual_page; print(ascii(manual_page()))"
    schema = "from diagnose.reports.exports.json_report import render_schema; print(render_schema())"

    assert "## odd-workers" in python("-c", manual).stdout
    finding = json.loads(python("-c", schema).stdout)["$defs"]["Finding"]
    assert "odd-workers" in finding["properties"]["id"]["examples"]
