"""Each example, run for real: the fault is named at its line, and is gone once fixed."""

from pathlib import Path

import pytest

from diagnose.analyzers.findings import FINDING_IDS
from diagnose.recording.storage import file
from tests.support.command import RECORDING, REPORT, diagnose, run_script
from tests.support.skips import skip_before_dask

EXAMPLES = Path(__file__).parents[2] / "examples"
# These verdicts do not rest on idle cores.
ON_A_BUSY_MACHINE = {
    "batch-queue-wait",
    "hang",
    "iteration-cap-hit",
    "lossy-serialization",
    "memory-growth",
    "stalled-progress",
    "task-errors",
    "worker-death",
}


def report_of(folder, name, *arguments, timeout=120, **how):
    script = EXAMPLES / f"{name.replace('-', '_')}.py"
    return diagnose(folder, "run", "--json", REPORT, "--timeout", timeout, script, *arguments, **how).json


def alarms(report):
    return {finding["id"] for finding in report["findings"] if finding["severity"] != "note"}


def points_at_culprit(finding):
    lines = Path(finding["location"]["file"]).read_text().splitlines()
    return "# culprit" in "".join(lines[finding["location"]["line"] - 3 : finding["location"]["line"] + 1])


def in_its_tier(name):
    return pytest.param(name, marks=[pytest.mark.jobs] if name in ON_A_BUSY_MACHINE else [])


@pytest.mark.parametrize("name", [in_its_tier(name) for name in FINDING_IDS if name != "subnormal-slowdown"])
def test_the_fault_is_the_verdict_at_its_line_and_is_gone_once_fixed(tmp_path, name):
    if name == "repeated-work":
        skip_before_dask((2024, 12), "this Dask keeps no keys for the steps of a fused task")
    slow = report_of(tmp_path, name, timeout=7 if name == "hang" else 120)

    assert slow["verdict"] == name
    assert points_at_culprit(slow["findings"][0])
    assert name not in alarms(report_of(tmp_path, name, "fixed"))


def test_subnormals_are_the_verdict_on_a_cpu_that_is_slow_with_them(tmp_path):
    name = "subnormal-slowdown"
    slow = diagnose(tmp_path, "run", "--json", REPORT, "-o", RECORDING, EXAMPLES / "subnormal_slowdown.py").json
    penalty = file.load(tmp_path / RECORDING).runs[-1].loops.subnormal_penalty

    [finding] = [finding for finding in slow["findings"] if finding["id"] == name]
    assert slow["verdict"] == (name if penalty >= 1.5 else "healthy")
    assert points_at_culprit(finding)
    assert name not in {finding["id"] for finding in report_of(tmp_path, name, "fixed")["findings"]}


def test_a_healthy_job_is_called_healthy(tmp_path):
    assert report_of(tmp_path, "healthy")["verdict"] == "healthy"


@pytest.mark.parametrize("name", ["communication-overhead", "starvation"])
def test_verdicts_hold_without_proc_and_py_spy(tmp_path, name):
    assert report_of(tmp_path, name, env={"DIAGNOSE_DISABLE": "proc,py-spy"})["verdict"] == name


@pytest.mark.jobs
def test_joining_before_reading_a_large_result_is_a_hang(tmp_path):
    source = """
        from multiprocessing import Process, Queue
        if __name__ == "__main__":
            results = Queue()
            child = Process(target=results.put, args=(bytes(1_000_000),))
            child.start()
            child.join()
    """
    result = run_script(tmp_path, source, options=["--timeout", 7])

    assert (result.status, result.json["verdict"]) == (124, "hang")
    assert "Empty the result queue" in result.json["findings"][0]["advice"]
