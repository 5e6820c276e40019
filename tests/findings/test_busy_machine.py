"""A process that waits for a core is at work, and so other programs on the machine must not change the cause."""

import os
import subprocess
import sys

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Process, Program, Sample, Submission, TaskGroup
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import SUBMIT, back_to_back, timeline

CROWDED = {"compute": 0.45, "cpu_wait": 0.55}


def beside_a_program(code, queued_s):
    """Two workers wait for 10 s at the marked line, while one program computes for 3 s."""
    run = timeline([back_to_back(50, 0.2)] * 2, shares={"io": 1.0})
    run.frames[1] = record_source(run, code)["waits"]
    run.processes.append(Process(200, "here", "other", "xz", 0, 10, cpu_s=3, run_queue_s=queued_s))
    return run


@pytest.mark.parametrize(("queued_s", "verdict"), [(7, "healthy"), (0, "io-bound")])
def test_a_program_at_a_pipe_sets_the_pace_while_it_waits_for_a_core(queued_s, verdict):
    run = beside_a_program("def send(row):\n    child.stdin.write(row)  # waits\n", queued_s)
    run.programs.append(Program("xz", SUBMIT, 1, 10, 3))

    assert analyze(run).verdict == verdict


@pytest.mark.parametrize(("queued_s", "verdict"), [(7, "inconclusive"), (0, "io-bound")])
def test_a_wait_for_a_child_that_lacks_a_core_is_no_wait_for_the_disk(queued_s, verdict):
    run = beside_a_program("def send(row):\n    os.waitpid(child, 0)  # waits\n", queued_s)
    run.processes.append(Process(201, "here", "other", "xz", 0, 10, cpu_s=3, run_queue_s=queued_s))

    assert analyze(run).verdict == verdict


@pytest.fixture
def crowded_core():
    core = max(os.sched_getaffinity(0))
    spin = "import time\nwhile time.process_time() < 30: pass"
    # Linux may share a core equally between sessions, however many processes each has.
    rivals = [subprocess.Popen([sys.executable, "-c", spin], start_new_session=True) for _ in range(3)]
    try:
        for rival in rivals:
            os.sched_setaffinity(rival.pid, {core})
        yield core
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


@pytest.mark.timing
def test_a_monitor_is_no_worker_beside_a_pool_that_gets_a_part_of_a_core(tmp_path, crowded_core):
    source = f"""
        import multiprocessing, os, time
        def burn(seconds):
            os.sched_setaffinity(0, [{crowded_core}])
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                sum(range(10_000))
        if __name__ == "__main__":
            multiprocessing.Process(target=time.sleep, args=(600,), daemon=True).start()
            with multiprocessing.Pool(2) as pool:
                pool.map(burn, [0.1] * 8)
    """
    run = run_script(tmp_path, source).run

    assert [group.name for group in run.groups] == ["burn"]
    assert len(run.workers) == 2


def give_own_group(run, worker, name):
    """Moves that worker's tasks to a group of their own."""
    own = [task for task in run.tasks if task.worker == worker]
    for task in own:
        task.group = len(run.groups)
    total_s = sum(task.end - task.start for task in own)
    run.groups[0].count -= len(own)
    run.groups[0].total_s -= total_s
    run.groups.append(TaskGroup(name, len(own), total_s, total_s / len(own), len(own), place=SUBMIT))


def test_a_listener_is_named_beside_a_worker_that_waits_for_a_core():
    run = timeline([back_to_back(50, 0.2), [(0, 10)]], shares=CROWDED)
    give_own_group(run, 1, "listen")
    run.submissions[0].names = ["work", "listen"]
    run.frames.append(record_source(run, "def listen():\n    lines.get()  # waits\n")["waits"])
    run.stacks.append([2])
    run.workers[1].ledger = timeline([[(0, 10)]], shares={"queue_wait": 1.0}).workers[0].ledger
    run.workers[1].samples = [Sample(2, "queue_wait", 10)]

    assert analyze(run).alarms[0].title == "A listener takes up one of the workers"


def test_a_small_pool_that_waits_for_a_core_still_holds_up_the_other():
    run = timeline([back_to_back(50, 0.2), back_to_back(50, 0.001, every=0.2)], shares=CROWDED)
    give_own_group(run, 1, "load")
    run.submissions.append(Submission(SUBMIT, "Pool", 2, starts_workers=True))

    assert analyze(run).alarms[0].title == "One pool holds up the other"


@pytest.mark.parametrize(("other_s", "is_unseen"), [(2e-15, False), (0.5, True)])
def test_a_worker_that_ran_nothing_has_no_unseen_wait_for_a_core(other_s, is_unseen):
    run = timeline([[(0, 1)]], shares={"other": other_s}, wall_s=10)
    run.processes[0].run_queue_s = 0.1
    del run.workers[0].ledger.totals["cpu_wait"]

    assert any("for a free core" in spot for spot in analyze(run).blind_spots) == is_unseen
