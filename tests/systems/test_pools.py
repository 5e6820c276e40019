"""What must hold on every system. These use nothing that only Linux has, and no other part of the test suite.

The workflow runs them on Windows and macOS, and tests/places under Wine. Each costs seconds, so Linux leaves them out.
"""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import psutil
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
POOL = """
    import os, sys, time
    from concurrent.futures import ProcessPoolExecutor

    def burn(number):
        if number == 8 and "die" in sys.argv:
            os._exit(3)
        end = time.perf_counter() + 0.1
        while time.perf_counter() < end:
            sum(range(2000))

    if __name__ == "__main__":
        with ProcessPoolExecutor(2) as pool:
            pool.submit(burn, 0).result()
            print("running", flush=True)
            list(pool.map(burn, range(int(sys.argv[1]))))
"""


@pytest.fixture
def job(tmp_path):
    path = tmp_path / "a folder" / "größe.py"
    path.parent.mkdir()
    path.write_text(textwrap.dedent(POOL), "utf-8")
    return path


def diagnose(folder, command, *arguments):
    """Its exit status and its report."""
    outputs = ["--json", "report.json", "--html", "report.html", "-o", "run.diagnose"]
    line = [sys.executable, "-m", "diagnose", command, *outputs, *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, env={**os.environ, "DIAGNOSE_DEBUG": "1"}, capture_output=True, timeout=200)
    assert b"internal error" not in done.stderr, done.stderr.decode(errors="replace")
    report = json.loads((folder / "report.json").read_bytes())
    assert [spot for spot in report["blind_spots"] if "failed" in spot and "py-spy" not in spot] == []
    return done.returncode, report


@pytest.mark.parametrize("name", ["starvation", "communication-overhead", "straggler", "lock-contention", "healthy"])
def test_an_example_gets_its_verdict(tmp_path, name):
    status, report = diagnose(tmp_path, "run", EXAMPLES / f"{name.replace('-', '_')}.py")
    assert (status, report["verdict"]) == (0, name)


def test_a_dead_worker_is_reported(tmp_path, job):
    status, report = diagnose(tmp_path, "run", job, 20, "die")
    assert (status, report["verdict"]) == (1, "worker-death")
    assert "3" in report["findings"][0]["evidence"][0]


def test_a_timeout_ends_the_job(tmp_path, job):
    status, report = diagnose(tmp_path, "run", "--timeout", 6, job, 2000)
    assert (status, report["job"]["ended_by"], len(report["workers"])) == (124, "timeout", 2)


def test_a_virtual_environment_hides_nothing(tmp_path, job):
    """On Windows its python.exe is a launcher, and the real Python is its child."""
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    status, report = diagnose(tmp_path, "run", "--python", python, job, 60)
    assert (status, report["verdict"]) == (0, "healthy")
    assert sum(worker["tasks"] for worker in report["workers"]) == 61
    assert [spot for spot in report["blind_spots"] if "Python process" in spot] == []


def test_attach_to_a_process_reports_even_without_the_right_to_read_it(tmp_path, job):
    with subprocess.Popen([sys.executable, job, "4000"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            status, report = diagnose(tmp_path, "attach", "--pid", process.pid, "--duration", 2)
        finally:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
    assert status == 0
    assert report["core_utilization"] > 0
