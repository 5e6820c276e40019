"""`diagnose fix` on real jobs."""

import signal
import subprocess

import psutil
import pytest

from tests.support.command import REPORT, diagnose, finish, started, wait_until, write_script

WORK = """
    import time
    from concurrent.futures import ThreadPoolExecutor

    def fetch(page):
        time.sleep(0.05)
        return page * page

    def total():
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(fetch, range(48)))
"""
SCRIPT = """
    import time, work
    start = time.perf_counter()
    open("total.txt", "w").write(str(work.total()))
    print(f"took {time.perf_counter() - start:.3f} s")
"""


@pytest.mark.timing
@pytest.mark.light
def test_an_imported_module_is_fixed_in_a_patch(tmp_path):
    module = write_script(tmp_path, WORK, "work.py")
    write_script(tmp_path, SCRIPT)
    before = module.read_text()
    result = diagnose(tmp_path, "fix", "--yes", "--json", REPORT, "job.py")
    assert result.status == 0, result.stderr
    assert result.json["fix"]["edits"][0]["result"] == "kept", result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["diagnose-fix.patch", "job.py", REPORT, "work.py"]
    assert module.read_text() == before
    subprocess.run(["git", "apply", "diagnose-fix.patch"], cwd=tmp_path, check=True)
    assert "ThreadPoolExecutor(2)" not in module.read_text()


@pytest.mark.jobs
def test_with_no_terminal_it_needs_yes(tmp_path):
    write_script(tmp_path, "print(1)")
    result = diagnose(tmp_path, "fix", "job.py")
    assert result.status == 2
    assert "is repeated each time" in result.stderr
    assert "add --yes" in result.stderr
    assert "run 1" not in result.stderr


@pytest.mark.jobs
def test_a_job_that_fails_gives_its_status_and_its_error(tmp_path):
    write_script(tmp_path, "raise ValueError('no data')")
    result = diagnose(tmp_path, "fix", "--yes", "job.py")
    assert result.status == 1
    assert "ValueError: no data" in result.stdout


@pytest.mark.jobs
def test_the_budget_ends_a_run(tmp_path):
    write_script(tmp_path, "import time; time.sleep(99)")
    result = diagnose(tmp_path, "fix", "--yes", "--budget", "0.5", "--json", REPORT, "job.py")
    assert (result.status, result.json["fix"]["stopped"]) == (0, "budget")


@pytest.mark.jobs
def test_ctrl_c_leaves_nothing_behind(tmp_path):
    project, scratch, mark = tmp_path / "project", tmp_path / "scratch", tmp_path / "pid"
    scratch.mkdir()
    write_script(
        project, f"import os, time; print(os.getpid(), file=open({str(mark)!r}, 'w'), flush=True); time.sleep(99)"
    )
    with started(project, "fix", "--yes", "job.py", env={"TMPDIR": str(scratch)}) as process:
        pid = int(wait_until(lambda: mark.exists() and mark.read_text()))
        process.send_signal(signal.SIGINT)
        result = finish(process, project)
    assert result.status == -signal.SIGINT
    assert "interrupted" in result.stdout
    assert not psutil.pid_exists(pid)
    assert list(scratch.iterdir()) == []
