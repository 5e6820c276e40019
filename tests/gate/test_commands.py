import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from diagnose.recording.model import Recording
from diagnose.recording.storage.file import load, save
from tests.support.cluster import STARVED, cluster_in
from tests.support.command import diagnose, run_script, write_script
from tests.support.versions import even, pickling, unobserved

ROOT = Path(__file__).parents[2]
LOGGED = "import sys; open('log', 'a').write(sys.argv[1]); sys.exit(int(sys.argv[2]))"
# With an argument, each task carries an object that takes long to arrive.
POOL = """
    import sys, time
    from multiprocessing import Pool

    class Model:
        def __getstate__(self):
            return bytes(2_000_000)

        def __setstate__(self, state):
            time.sleep(0.3)

    def score(model):
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            sum(range(2000))

    if __name__ == "__main__":
        with Pool(2) as pool:
            pool.map(score, [Model() if sys.argv[1:] else None] * 24, chunksize=1)
"""


@pytest.fixture
def recordings(tmp_path):
    for name, run in {"good": even(), "bad": pickling(0.6), "blind": unobserved()}.items():
        save(Recording([run]), tmp_path / name)
    return tmp_path


@pytest.mark.timing
def test_a_real_regression_fails_in_another_checkout_and_every_format_says_where(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    assert run_script(old, POOL, options=["--save-baseline", tmp_path / "baseline"]).status == 0
    assert (tmp_path / "baseline").stat().st_size < 40_000
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path), "GITHUB_STEP_SUMMARY": "summary"}
    options = ["--baseline", "../baseline", "--junit", "junit.xml", "--markdown", "report.md"]
    result = run_script(new, "    # A new first line.\n" + POOL, "heavy", options=options, env=github)
    assert (result.status, result.stdout, result.json["gate"]["result"]) == (3, "", "failed")
    assert any(
        "`score` now carries a 2.0 MB" in reason and "job.py:20" in reason for reason in result.json["gate"]["reasons"]
    )
    assert "::error file=new/job.py,line=20," in result.stderr
    assert ElementTree.parse(new / "junit.xml").find(".//testcase[@line='20']/failure") is not None
    assert (new / "report.md").read_text("utf-8") in (new / "summary").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("check good", 0),
        ("check bad", 3),
        ("check bad --fail-on hang,straggler --fail-on starvation", 0),
        ("check good --min-efficiency 0.9 --baseline bad", 0),
        ("check blind --baseline good", 4),
        ("compare good bad", 3),
        ("compare bad good", 0),
        ("compare blind good", 4),
    ],
)
def test_statuses(recordings, arguments, status):
    result = diagnose(recordings, *arguments.split(), "--json", "-")
    assert result.status == status
    assert json.loads(result.stdout)["gate"]["result"] == {0: "passed", 3: "failed", 4: "undecided"}[status]


def test_compare_shows_both_sides(recordings):
    result = diagnose(recordings, "compare", "good", "bad", "--html", "page.html", "--json", "report.json")
    assert "wall time 5.0 s 12.5 s +150%" in " ".join(result.stdout.split())
    assert result.json["baseline"]["verdict"] == "healthy"
    assert result.json["changes"][0] == {"name": "wall time", "unit": "seconds", "before": 5.0, "after": 12.5}
    assert "Baseline" in (recordings / "page.html").read_text("utf-8")


def test_report_writes_markdown_and_applies_no_gate(recordings):
    (recordings / "pyproject.toml").write_text('[tool.diagnose]\nfail-on = "any"')
    result = diagnose(recordings, "report", "bad", "--markdown", "-")
    assert result.status == 0 and result.stdout.startswith("### 🔴 Communication overhead")


def test_the_projects_baseline_is_made_used_and_replaced(recordings):
    (recordings / "pyproject.toml").write_text('[tool.diagnose]\nbaseline = "kept"')
    assert diagnose(recordings, "check", "good", "--save-baseline", "kept").status == 0
    assert diagnose(recordings, "check", "bad").status == 3
    assert diagnose(recordings, "check", "bad", "--no-config", "--max-wall", "1min").status == 0
    assert diagnose(recordings, "check", "bad", "--baseline", "kept", "--save-baseline", "kept").status == 3
    assert load(recordings / "kept").runs[0].job.wall_s == 5
    assert diagnose(recordings, "check", "bad", "--save-baseline", "kept").status == 0
    assert diagnose(recordings, "check", "bad").status == 0


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ("--fail-on stragler", "Did you mean straggler?"),
        ("--min-efficiency 80", "Did you mean 0.8?"),
        ("--baseline goods", "Did you mean good?"),
        ("--baseline job.py", "not a recording"),
        ("--baseline good --json good", "would overwrite"),
        ("--baseline good -o good", "would overwrite"),
        ("--save-baseline job.py", "would overwrite"),
        ("--save-baseline nowhere/baseline", "folder does not exist"),
        ("--config missing.toml", "no config file"),
        ("--max-slowdown 0.1", "--baseline"),
        ("--repeat 0", "--repeat 5"),
        ("--repeat 2 --duration 5", "Leave one out"),
    ],
)
def test_bad_input_stops_before_the_job(recordings, options, hint):
    write_script(recordings, LOGGED)
    result = diagnose(recordings, "run", *options.split(), "job.py", "a", 0)
    assert result.status == 2 and hint in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (recordings / "log").exists()


def test_repeat_keeps_every_run(tmp_path):
    result = run_script(tmp_path, LOGGED, "a", 0, options=["--repeat", 3, "--fail-on", "any"])
    assert (result.status, (tmp_path / "log").read_text(), len(load(result.recording).runs)) == (4, "aaa", 3)


def test_a_failed_job_keeps_its_status_is_not_repeated_and_makes_no_baseline(tmp_path):
    result = run_script(tmp_path, LOGGED, "a", 7, options=["--repeat", 3, "--fail-on", "any", "--save-baseline", "b"])
    assert (result.status, (tmp_path / "log").read_text(), result.json["gate"]["result"]) == (7, "a", "undecided")
    assert not (tmp_path / "b").exists()


def test_two_commands_take_turns(tmp_path):
    write_script(tmp_path, LOGGED)
    result = diagnose(tmp_path, "compare", "--run", "--repeat", 3, "job.py a 0", f"'{sys.executable}' job.py b 0")
    assert (tmp_path / "log").read_text() == "abbaab"
    assert result.stdout == "" and "3 runs" in result.stderr
    assert diagnose(tmp_path, "compare", "--run", "job.py a 0", "job.py b 9").status == 9


@pytest.mark.timing
@pytest.mark.light
def test_attach_is_gated(tmp_path):
    with cluster_in(tmp_path) as cluster, cluster.job(STARVED):
        options = ["--duration", 3, "--min-efficiency", 0.9, "--junit", "junit.xml"]
        result = diagnose(tmp_path, "attach", cluster.address, *options)
    assert result.status == 3, result.stderr
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='min-efficiency']/failure") is not None


def test_the_actions_step_passes_its_inputs_on_as_text(tmp_path):
    write_script(tmp_path, LOGGED)
    inputs = {"GATE_SCRIPT": "job.py '$(id) a' 0", "GATE_OPTIONS": "--max-wall 1ms", "GATE_REPEAT": "2"}
    environment = {**os.environ, **inputs, "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs"}
    done = subprocess.run([sys.executable, ROOT / "scripts/action.py"], cwd=tmp_path, env=environment, timeout=120)
    outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
    assert (done.returncode, outputs["status"], (tmp_path / "log").read_text()) == (3, "3", "$(id) a" * 2)
    assert "Gate failed" in Path(outputs["reports"], "report.md").read_text("utf-8")
