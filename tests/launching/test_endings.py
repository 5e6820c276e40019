"""However the job or diagnose ends, the job's outcome is its own, and what was seen can be reported."""

import contextlib
import os
import resource
import shutil
import signal

import psutil
import pytest

from diagnose.recording.storage.file import load
from tests.support.command import RECORDING, REPORT, diagnose, finish, run_script, started, wait_until, write_script

POOL_UNTIL_TOLD = """
    import multiprocessing, os, signal, sys, time
    if __name__ == "__main__":
        # Even without us, a pool can hang when Ctrl-C hits its workers.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            print(os.getpid(), *(child.pid for child in multiprocessing.active_children()), flush=True)
            while not os.path.exists("go"):
                assert pool.map(abs, [-1, -2]) == [1, 2]
                time.sleep(0.02)
        print("done", flush=True)
        sys.exit(6)
"""
COUNT_SIGNALS = """
    import os, signal, sys, time
    got = []
    signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
    print(os.getpid(), flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(0.8)
    print(len(got))
"""


@contextlib.contextmanager
def running(folder, source, *arguments, options=(), **how):
    """Yields diagnose, and the processes whose pids the job printed once it was ready."""
    write_script(folder, source)
    with started(folder, "run", "--json", REPORT, "-o", RECORDING, *options, "job.py", *arguments, **how) as process:
        yield process, [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]


def lives(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-diagnose", "to-group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1], ids=lambda number: number.name)
def test_signal_reaches_the_job_exactly_once(tmp_path, send, number):
    with running(tmp_path, COUNT_SIGNALS, int(number)) as (process, _):
        send(process.pid, number)
        result = finish(process, tmp_path)
    assert (result.status, result.stdout) == (0, "1\n")


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGHUP)],
)
def test_fatal_signal_gives_a_report_and_leaves_nothing(tmp_path, temporary, send, number):
    with running(tmp_path, POOL_UNTIL_TOLD) as (process, job):
        send(process.pid, number)
        result = finish(process, tmp_path)
        assert not any(map(lives, job))
    assert result.json["job"]["exit_code"] == 128 + number
    # After Ctrl-C, diagnose dies as the job did, which a shell shows as 130.
    assert result.status == (-number if send is os.killpg else 128 + number)
    assert result.json["job"]["ended_by"] == "signal"
    assert not list(temporary.iterdir())


def test_timeout_ends_a_job_that_resists(tmp_path, temporary):
    script = "trap '' TERM; sleep 600 & echo $$ $!; wait"
    with started(tmp_path, "run", "--json", REPORT, "--timeout", 1, "--", "sh", "-c", script) as process:
        result = finish(process, tmp_path)
        assert not any(lives(each) for each in psutil.process_iter() if str(each.pid) in result.stdout.split())
    assert (result.status, result.json["job"]["ended_by"]) == (124, "timeout")
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("os.kill(os.getpid(), 9)", 137), ("sys.exit(1)", 1)])
def test_children_outlive_only_a_job_that_succeeded(tmp_path, ending, status):
    source = f"""
        import os, subprocess, sys
        child = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        print(child.pid, flush=True)
        {ending}
    """
    write_script(tmp_path, source)
    with started(tmp_path, "run", "job.py") as process:
        result = finish(process, tmp_path)
        survived = any(lives(each) for each in psutil.process_iter() if each.pid == int(result.stdout))
    assert (result.status, survived) == (status, status == 0)


def test_duration_reports_and_lets_the_job_go_on(tmp_path, temporary):
    with running(tmp_path, POOL_UNTIL_TOLD, options=["--duration", 1]) as (process, job):
        wait_until((tmp_path / REPORT).exists)
        assert all(map(lives, job))
        assert not list(temporary.iterdir())
        (tmp_path / "go").touch()
        result = finish(process, tmp_path)
    assert (result.status, result.stdout) == (6, "done\n")
    assert (result.json["job"]["exit_code"], result.json["job"]["ended_by"]) == (None, None)


def test_killed_diagnose_leaves_the_job_running_and_a_snapshot(tmp_path, temporary):
    (tmp_path / RECORDING).write_text("an earlier recording")
    with running(tmp_path, POOL_UNTIL_TOLD) as (process, _):
        snapshot = tmp_path / f"{RECORDING}.partial"
        wait_until(lambda: snapshot.exists() and load(snapshot).runs[0].workers)
        process.kill()
        wait_until(lambda: not list(temporary.iterdir()))
        (tmp_path / "go").touch()
        killed = finish(process, tmp_path)
    assert (killed.stdout, killed.stderr) == ("done\n", "")
    assert (tmp_path / RECORDING).read_text() == "an earlier recording"
    report = diagnose(tmp_path, "report", RECORDING, "--json", REPORT)
    assert "unfinished run" in report.stderr
    assert (report.status, report.json["job"]["ended_by"]) == (0, None)


def test_deleted_spool_is_a_named_blind_spot(tmp_path, temporary):
    with running(tmp_path, POOL_UNTIL_TOLD) as (process, _):
        (spool,) = temporary.glob("diagnose-spool-*")
        assert spool.stat().st_mode & 0o777 == 0o700
        shutil.rmtree(spool.rename(tmp_path / "deleted"), ignore_errors=True)
        (tmp_path / "go").touch()
        result = finish(process, tmp_path)
    assert (result.status, result.stdout) == (6, "done\n")
    assert any("was deleted" in spot for spot in result.json["blind_spots"])
    assert "Traceback" not in result.stderr


def test_suspended_job_resumes_and_the_pause_is_named(tmp_path):
    with running(tmp_path, POOL_UNTIL_TOLD) as (process, _):
        wait_until((tmp_path / f"{RECORDING}.partial").exists)
        os.killpg(process.pid, signal.SIGSTOP)
        with pytest.raises(psutil.TimeoutExpired):
            psutil.Process(process.pid).wait(2.5)
        os.killpg(process.pid, signal.SIGCONT)
        (tmp_path / "go").touch()
        result = finish(process, tmp_path)
    assert (result.status, result.stdout) == (6, "done\n")
    assert any("suspended" in spot for spot in result.json["blind_spots"])


@pytest.mark.parametrize(("job_status", "status"), [(0, 125), (9, 9)])
def test_full_disk_costs_only_our_files(tmp_path, temporary, job_status, status):
    def no_file_may_grow():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    write_script(tmp_path, f"print('done'); raise SystemExit({job_status})")
    (tmp_path / REPORT).write_text("earlier")
    how = {"preexec_fn": no_file_may_grow, "env": {"PYTHONDONTWRITEBYTECODE": "1"}}
    with started(tmp_path, "run", "-o", RECORDING, "--json", REPORT, "job.py", **how) as process:
        result = finish(process, tmp_path)
    assert (result.status, result.stdout) == (status, "done\n")
    assert result.stderr.count("Could not write") == 2
    assert "free space" in " ".join(result.stderr.split())
    assert (tmp_path / REPORT).read_text() == "earlier"
    assert sorted(path.name for path in [*tmp_path.iterdir(), *temporary.iterdir()]) == ["job.py", REPORT]


def test_closed_error_stream_changes_neither_files_nor_status(tmp_path):
    with running(tmp_path, POOL_UNTIL_TOLD) as (process, _):
        process.stderr.close()
        (tmp_path / "go").touch()
        assert process.wait(120) == 6
    assert (tmp_path / REPORT).exists()


def test_fault_of_ours_never_reaches_the_job(tmp_path):
    sabotage = """
        import sys
        if "diagnose" in sys.orig_argv:
            from diagnose.collectors.assembly.assembler import Assembler
            Assembler.observe = Assembler.build = None
    """
    write_script(tmp_path, sabotage, "site/sitecustomize.py")
    env = {"PYTHONPATH": str(tmp_path / "site"), "DIAGNOSE_DEBUG": ""}
    result = run_script(tmp_path, "import time; time.sleep(0.5); print('done'); raise SystemExit(6)", env=env)
    assert (result.status, result.stdout) == (6, "done\n")
    assert "internal error" in result.stderr
    assert "Traceback" not in result.stderr
