"""A run in the copy reaches none of the user's files, and leaves no process."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from diagnose.collectors.trials.project import survey
from diagnose.collectors.trials.workspace import workspace_for
from diagnose.workflows.fixing.bench import Bench, Stopped
from tests.support.command import write_script

pytestmark = pytest.mark.jobs


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def run_twice(script: Path, *arguments: str, python: str = sys.executable, limit_s: float = 60):
    with workspace_for(survey(script, list(arguments), None), script) as workspace:
        bench = Bench(workspace, [python, str(script), *arguments], None)
        results = [bench.run({}, "a test", limit_s) for _ in range(2)]
    assert not workspace.folder.exists()
    return results


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_way_to_the_projects_files_leads_out_of_the_copy(project, tmp_path, monkeypatch):
    (tmp_path / "outside").mkdir()
    for name in ("plain", "doomed", "../outside/linked", "../beside"):
        (project / name).write_text("old")
    os.link(project / "plain", project / "hard")
    (project / "link").symlink_to(tmp_path / "outside")
    write_script(project, "HERE = __file__", "lib/helper.py")
    monkeypatch.setenv("PYTHONPATH", str(project / "lib"))
    monkeypatch.setenv("TARGET", str(project / "by-variable"))
    source = f"""
        import os, sys, helper
        os.remove("doomed")
        os.mkdir("new")
        for name in ["plain", "hard", "link/linked", "../up", {str(project / "by-literal")!r}, *sys.argv[1:],
                     __file__ + ".log", helper.HERE + ".log", os.environ["TARGET"]]:
            with open(name, "a") as file:
                file.write("new")
    """
    script, before = write_script(project, source), contents(tmp_path)
    first, second = run_twice(script, str(project / "by-argument"), "../beside")
    assert contents(tmp_path) == before
    assert first.files == second.files
    assert first.files["plain"] == first.files["../outside/linked"] == first.files["../beside"] == "oldnew"
    assert first.files["doomed"] == "removed"
    assert len(first.files) == 11


def test_an_editable_install_is_imported_from_the_copy_and_environments_are_not_copied(project):
    import venv

    venv.create(project / "env", symlinks=True)
    write_script(project, "", "src/package/__init__.py")
    (next((project / "env").glob("lib/*/site-packages")) / "editable.pth").write_text(str(project / "src"))
    write_script(project, "", ".git/HEAD")
    source = "import os, package; print(os.path.relpath(package.__file__), sorted(os.listdir()))"
    first, _ = run_twice(write_script(project, source), python=str(project / "env/bin/python"))
    assert first.stdout == "src/package/__init__.py ['job.py', 'src']\n"


@pytest.mark.parametrize("like_conda", [False, True])
def test_a_sparse_file_is_not_filled(project, monkeypatch, like_conda):
    if like_conda:
        monkeypatch.delattr("os.copy_file_range", raising=False)
    with (project / "data.bin").open("wb") as file:
        file.seek(500_000_000)
        file.write(b"end")
    source = (
        "import os; f = open('data.bin', 'rb'); f.seek(-3, 2); print(f.read(), os.stat('data.bin').st_blocks < 9999)"
    )
    assert run_twice(write_script(project, source))[0].stdout == "b'end' True\n"


def test_a_job_that_finds_its_own_way_to_the_project_stops_the_search(project):
    script = write_script(project, f"open({str(project / 'out')[::-1]!r}[::-1], 'a').write('x')")
    with pytest.raises(Stopped) as stopped:
        run_twice(script)
    assert stopped.value.stop == "left-the-copy"
    assert (project / "out").read_text() == "x"


def test_no_process_outlives_a_run(project):
    source = """
        import subprocess, sys
        sleeper = [sys.executable, "-c", "import time; time.sleep(99)"]
        for detached in (False, True):
            print(subprocess.Popen(sleeper, start_new_session=detached).pid)
    """
    pids = [int(pid) for result in run_twice(write_script(project, source)) for pid in result.stdout.split()]
    assert len(pids) == 4
    assert [p for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"] == []


def test_a_run_that_hangs_is_ended(project):
    assert run_twice(write_script(project, "import time; time.sleep(99)"), limit_s=0.2) == [None, None]
