"""py-spy's part: `attach --pid`, a process that holds the GIL, `--native`; and `doctor`."""

import contextlib
import os
import subprocess
import sys

import pytest

from diagnose.collectors.launch.preflight import run_checks
from tests.support.cluster import attach, end
from tests.support.command import diagnose, run_script, write_script
from tests.support.skips import other_version

POOL = """
import multiprocessing, sys, time

def burn(seconds, load=None):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))

if __name__ == "__main__":
    table = {number: str(number) for number in range(200_000)}
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(burn, [0.01] * 4)
        print("running", flush=True)
        while True:
            %s
"""
HOLDS_THE_GIL = """
import multiprocessing, re

def match(length):
    return bool(re.match("(a+)+$", "a" * length + "b"))

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pool.map(match, [3, 3, 3, 80], 1)
"""
BUSY = "pool.map(burn, [0.1] * 200, 1)"


@pytest.fixture(scope="module")
def ptrace():
    check = next(check for check in run_checks() if check.name == "ptrace")
    if not check.is_fine:
        pytest.skip(check.text)


@contextlib.contextmanager
def running(folder, line, start_method):
    script = write_script(folder, POOL % line)
    process = subprocess.Popen([sys.executable, script, start_method], stdout=subprocess.PIPE)
    try:
        assert process.stdout.readline()
        yield process.pid
        assert process.poll() is None
    finally:
        end(process)


@pytest.mark.parametrize(
    ("line", "start_method", "verdict"),
    [
        ("pool.starmap(burn, [(0.002, table)] * 50, 1)", "fork", "communication-overhead"),
        ("burn(0.4); pool.map(burn, [0.02] * 2)", "forkserver", "starvation"),
        (BUSY, "spawn", "healthy"),
    ],
)
def test_a_running_pool_gets_its_verdict(tmp_path, ptrace, line, start_method, verdict):
    with running(tmp_path, line, start_method) as pid:
        report = attach(tmp_path, "--pid", pid).json
    assert report["verdict"] == verdict
    assert [worker["tasks"] for worker in report["workers"]] == [None, None]
    if verdict != "healthy":
        assert report["findings"][0]["location"]["line"] == len(POOL.strip().splitlines())


@pytest.mark.jobs
def test_without_stacks_cpu_and_memory_are_still_reported(tmp_path):
    with running(tmp_path, BUSY, "forkserver") as pid:
        report = attach(tmp_path, "--pid", pid, seconds=1.5, env={"DIAGNOSE_DISABLE": "py-spy"}).json
    assert len(report["workers"]) == 2
    assert all(each["cpu_s"] > 0 and each["time_s"]["queue_wait"] is None for each in report["workers"])
    assert any("py-spy" in spot for spot in report["blind_spots"])


@pytest.mark.light
def test_a_worker_that_holds_the_gil_shows_its_line(tmp_path, ptrace):
    run = run_script(tmp_path, HOLDS_THE_GIL, options=["--timeout", 6]).run
    worker = max(run.workers, key=lambda worker: worker.cpu_s)
    assert [run.frames[frame].line for frame in run.stacks[worker.last_stack] if run.frames[frame].user][-1] == 4
    assert worker.last_state == "compute"
    assert worker.ledger.totals["compute"] > 0.8 * worker.cpu_s


@pytest.mark.light
def test_without_py_spy_that_worker_still_computes(tmp_path):
    result = run_script(tmp_path, HOLDS_THE_GIL, options=["--timeout", 6], env={"DIAGNOSE_DISABLE": "py-spy"})
    worker = max(result.run.workers, key=lambda worker: worker.cpu_s)
    assert worker.ledger.totals["compute"] > 0.8 * worker.cpu_s
    assert result.json["verdict"] != "hang"
    assert "stuck-process" in [gap.kind for gap in result.run.gaps]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason=other_version("py-spy has no --native on this CPU"))
def test_native_frames_hang_beneath_the_python_line(tmp_path, ptrace):
    source = """
        import time, numpy
        values = numpy.random.rand(1_000_000)
        while time.process_time() < 2:
            numpy.sort(values)
    """
    run = run_script(tmp_path, source, options=["--native"]).run
    stacks = [[run.frames[frame] for frame in run.stacks[sample.stack]] for sample in run.threads[0].samples]
    assert any(stack[0].line == 4 and not stack[-1].file.endswith(".py") for stack in stacks if stack)


@pytest.mark.jobs
def test_doctor_names_what_is_missing(tmp_path):
    result = diagnose(tmp_path, "doctor", env={"DIAGNOSE_DISABLE": "py-spy,proc", "SLURM_CPUS_ON_NODE": "1"})
    limited = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("limited")]
    assert result.status == 0
    assert limited == ["cores"] * (os.cpu_count() > 1) + ["/proc", "py-spy", "ptrace"]
