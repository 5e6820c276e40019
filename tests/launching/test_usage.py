"""Bad input gets one line and status 2, before any job starts; good input gets its files."""

import json
from importlib.metadata import version

import pytest

from tests.support.command import diagnose, finish, started, write_script

BAD_INPUT = {
    "run": "Nothing to run",
    "run missing.py": "no script missing.py",
    "run book.ipynb": "nbconvert",
    "run job.sh": "diagnose run -- job.sh",
    "run sh job.sh": "diagnose run -- sh job.sh",
    "run folder": "no __main__.py",
    "run -- ./job.sh": "chmod +x",
    "run -- no-such-command": "no command no-such-command",
    "run --python missing job.py": "no interpreter missing",
    "run --timeout nan job.py": "above 0",
    "run --json - job.py": "standard output",
    "run --json missing/out.json job.py": "folder does not exist",
    "run --json job.py job.py": "overwrite",
    "run --json same -o same job.py": "overwrite",
    "run -o job.py job.py": "overwrite",
    "run -o folder job.py": "is a folder",
    "report": "No run was recorded",
    "report missing": "no recording missing",
    "report job.py": "diagnose run job.py",
}


@pytest.mark.parametrize(("command", "message"), BAD_INPUT.items(), ids=list(BAD_INPUT))
def test_bad_input_gets_one_line(tmp_path, command, message):
    write_script(tmp_path, "print('started')")
    write_script(tmp_path, "echo started", "job.sh")
    write_script(tmp_path, "{}", "book.ipynb")
    (tmp_path / "folder").mkdir()
    result = diagnose(tmp_path, *command.split())
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_concurrent_runs_each_keep_a_recording_and_report_reads_the_latest(tmp_path):
    write_script(tmp_path, "")
    with started(tmp_path, "run", "job.py") as first, started(tmp_path, "run", "job.py") as second:
        told = [finish(process, tmp_path).stderr.split()[-1] for process in (first, second)]
    assert sorted(tmp_path.glob(".diagnose/*.diagnose")) == sorted(tmp_path / path for path in told)
    diagnose(tmp_path, "run", "job.py", "latest")
    report = diagnose(tmp_path, "report", "--json", "-")
    assert json.loads(report.stdout)["job"]["command"][-1] == "latest"


def test_job_that_cleans_its_folder_still_gets_a_recording(tmp_path):
    result = diagnose(tmp_path, "run", "--", "rm", "-r", ".diagnose")
    assert (tmp_path / result.stderr.split()[-1]).is_file()
    assert (tmp_path / ".diagnose" / ".gitignore").read_text() == "*\n"


def test_help_imports_nothing_heavy(tmp_path):
    result = diagnose(tmp_path, "run", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--timeout" in result.stdout
    assert "click" in imported
    assert not imported & {"typer", "numpy", "rich", "msgspec", "psutil", "dask"}


@pytest.mark.parametrize(("typed", "offered"), [("run --time", "--timeout"), ("explain strag", "straggler")])
def test_tab_completion_answers_an_installed_script(tmp_path, typed, offered):
    asked = {"_DIAGNOSE_COMPLETE": "complete_bash", "COMP_WORDS": f"diagnose {typed}", "COMP_CWORD": "2"}
    assert diagnose(tmp_path, env=asked).stdout.split() == [offered]


def test_version_is_that_of_the_distribution(tmp_path):
    assert diagnose(tmp_path, "--version").stdout == f"diagnose {version('diagnose-parallel')}\n"


@pytest.mark.parametrize(("source", "is_hinted"), [("import missing_module", True), ("", False)])
def test_failure_outside_the_active_environment_names_the_way_in(tmp_path, source, is_hinted):
    write_script(tmp_path, source)
    result = diagnose(tmp_path, "run", "job.py", env={"VIRTUAL_ENV": str(tmp_path)})
    assert (f"--python {tmp_path}" in result.stderr) == is_hinted
