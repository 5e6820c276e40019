"""Threads that hold the GIL gain nothing from each other, though a run with one busy thread shows no wait for it."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.hot_code import WALL_S, Hot, hot_run
from tests.support.timelines import back_to_back


def in_threads(lanes, line="total += i * i", libraries=(), **how):
    run, _ = hot_run(Hot(f"def work(i):\n    {line}  # hot\n", **how), lanes)
    run.hosts[0].cores, run.processes[1].libraries = 2, list(libraries)
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.process = "concurrent.futures", True, 1
    return analyze(run)


@pytest.mark.parametrize(
    ("how", "holds_gil"),
    [
        ({}, True),
        ({"instruction": "operator"}, True),
        ({"line": "total = sum(range(i))", "instruction": "call"}, True),
        ({"instruction": "operator", "libraries": ["numpy"]}, False),
        ({"line": "data = zlib.compress(bytes(i))", "instruction": "call"}, False),
        ({"is_exact": False}, False),
    ],
)
def test_a_second_thread_is_promised_a_gain_only_if_the_work_may_let_go_of_the_gil(how, holds_gil):
    diagnosis = in_threads([back_to_back(40, 0.25)], **how)

    assert diagnosis.what_if[1].wall_s == pytest.approx(WALL_S if holds_gil else WALL_S / 2, rel=0.05)
    assert ("only processes" in diagnosis.summary, diagnosis.sizing is None) == (holds_gil, holds_gil)


@pytest.mark.parametrize(("instruction", "holds_gil"), [("bytecode", True), ("call", False)])
def test_cutting_up_a_long_task_of_plain_python_needs_processes_too(instruction, holds_gil):
    lanes = [[(0, WALL_S)], back_to_back(5, 0.02)]

    [finding] = in_threads(lanes, "step(i)", instruction=instruction).findings

    assert (finding.id, "in processes" in finding.advice) == ("straggler", holds_gil)
    assert finding.saving_s == pytest.approx(WALL_S / 2, rel=0.05)
