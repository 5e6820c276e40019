"""A report says nothing that the run does not bear out, and calls no plain fault healthy."""

import os

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.startup import repeated_imports
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.scheduling import starvation
from diagnose.analyzers.verdict import verdict
from diagnose.recording.model import Job, Payload, Sample, SourceLine, Submission, TaskGroup
from diagnose.recording.operations import Operation
from diagnose.recording.place import NAMELESS_FILE, Place
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import SUBMIT, back_to_back, timeline


def processes_in_turn(code, count=8):
    """Each lives for one task of 5 s."""
    run = timeline([[(5.0 * n, 5.0 * n + 5)] for n in range(count)], cores=4)
    for number, worker in enumerate(run.workers):
        worker.start, worker.end = 5.0 * number, 5.0 * number + 5
        worker.ledger.totals["queue_wait"] = 0.0
        del worker.ledger.buckets["queue_wait"]
    run.frames.append(record_source(run, code)["waits"])
    run.stacks.append([2])
    driver = run.threads[0]
    driver.samples = [Sample(2, "queue_wait", 5.0 * count, driver.ledger.buckets["queue_wait"])]
    return run


JOINS_AT_ONCE = "for job in jobs:\n    job.start()\n    job.join()  # waits"


def test_processes_that_are_joined_as_they_start_are_starved():
    [finding] = analyze(processes_in_turn(JOINS_AT_ONCE)).findings

    assert (finding.id, finding.place.line, finding.saving_s) == ("starvation", 3, pytest.approx(30, rel=0.05))
    assert "for job in started: job.join()" in finding.advice


def test_many_such_processes_are_given_to_a_pool():
    assert "pool of 4" in analyze(processes_in_turn(JOINS_AT_ONCE, 40)).findings[0].advice


def test_a_process_that_is_given_a_time_limit_runs_alone_on_purpose():
    assert analyze(processes_in_turn(JOINS_AT_ONCE.replace("join()", "join(60)"))).verdict == "healthy"


def test_a_librarys_function_that_was_sent_by_value_is_not_the_users_line():
    run = timeline([back_to_back(40, 1.0)] * 2)
    run.frames[1] = Place(NAMELESS_FILE, 821, "assign_index", user=True)
    run.sources = {SUBMIT.file: {SUBMIT.line: SourceLine("frame.compute()")}}

    assert NAMELESS_FILE not in repr(analyze(run).hot_lines)


def test_results_are_not_called_the_same():
    payload = Payload("result", "ndarray", 80, 80 * 18_000_000, 18_000_000, 60.0, SUBMIT, repeats=True)
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.2, "serialize": 0.8}, payloads=[payload])

    assert "returns an 18 MB `ndarray`" in analyze(run).findings[0].evidence[0]


def test_tasks_that_only_wait_are_not_sent_to_a_larger_machine():
    diagnosis = analyze(timeline([back_to_back(40, 1.0)] * 8, shares={"io": 1.0}, cores=2))

    assert (diagnosis.verdict, diagnosis.sizing) == ("healthy", None)


def test_a_job_that_is_ended_while_it_starts_is_not_healthy():
    run = timeline([[(0, 10)]], driver=[(0, 10, {"startup": 1.0})], job=Job(["python"], 10, ended_by="timeout"))
    run.workers, run.groups, run.tasks, run.submissions = [], [], [], []

    assert analyze(run).verdict == "inconclusive"


def test_a_narrow_step_is_named_and_not_the_wide_one_beside_it():
    run = timeline([[*back_to_back(20, 1.0), (20, 38)], back_to_back(20, 1.0)])
    run.groups = [replace(run.groups[0], count=40, items=40, total_s=40), TaskGroup("merge", 1, 18, 18, 1)]
    run.tasks[-1].group = 1

    finding = analyze(run).findings[0]

    assert finding.evidence[0].startswith("One step came as 1 `merge` task")
    assert finding.advice.startswith("Cut that step")


@pytest.mark.parametrize(("pools", "is_found"), [(1, True), (4, False)])
def test_small_pools_that_follow_each_other_are_not_too_many_workers(pools, is_found):
    run = timeline([back_to_back(40, 1.0)] * 8, shares={"compute": 0.25, "cpu_wait": 0.75}, cores=2)
    run.submissions.append(Submission(SUBMIT, "Pool", pools, starts_workers=True))
    for worker in run.workers:
        worker.is_thread = True

    assert ("More threads than cores" in [each.title for each in analyze(run).findings]) == is_found


@pytest.mark.timing
@pytest.mark.light
def test_positions_are_not_moved_into_a_function_on_one_chunk(tmp_path):
    """There they would count from the start of each chunk."""
    source = """
        import dask.array as da
        x = da.ones((2000, 10), chunks=(100, 10))
        for row in range(1200):
            x[row, :] = 0
        print(x.sum().compute())
    """
    advice = [finding["advice"] for finding in run_script(tmp_path, source).json["findings"]]

    assert any("in one assignment" in text for text in advice)
    assert not any("map_blocks" in text for text in advice)


@pytest.mark.timing
@pytest.mark.parametrize(("above", "is_found"), [("pass", True), ("x = dask.delayed(x)", False)])
def test_an_array_that_is_given_to_delayed_calls_is_built_for_each(tmp_path, above, is_found):
    source = f"""
        import dask, dask.array as da
        x = da.random.default_rng(0).random((20, 2_000_000), chunks=(2, -1))
        {above}
        print(dask.compute(*[dask.delayed(len)(x, dask_key_name=f"len-{{n}}") for n in range(20)]))
    """
    advice = [finding["advice"] for finding in run_script(tmp_path, source).json["findings"]]

    assert any(text.endswith("\nx = dask.delayed(x)") for text in advice) == is_found


@pytest.mark.jobs
def test_threads_that_come_and_go_live_when_their_tasks_run(tmp_path):
    source = """
        import time
        from concurrent.futures import ThreadPoolExecutor
        time.sleep(1)  # Samples are far apart by then.
        for _ in range(40):
            with ThreadPoolExecutor(4) as threads:
                threads.submit(time.sleep, 0.02)
    """
    run = run_script(tmp_path, source).run

    inside = [
        run.workers[task.worker].start <= (task.start + task.end) / 2 <= run.workers[task.worker].end
        for task in run.tasks
    ]
    assert len(inside) == 40
    assert sum(inside) >= 36


@pytest.mark.parametrize("are_threads", [True, False])
def test_only_new_processes_import_anew(are_threads):
    run = timeline([[(0, 40)]] * 2 + [[(n, n + 0.01)] for n in range(10)])
    run.frames[1] = Place("<frozen importlib._bootstrap>", 1, "_find_and_load")
    for worker in run.workers[2:]:
        worker.is_thread, worker.engine, worker.end = are_threads, "joblib", 0.01

    assert bool(repeated_imports(View(run))) != are_threads


def test_the_last_join_of_a_large_result_is_not_called_too_few_pieces():
    run = timeline(
        [[*back_to_back(10, 1.0), (20, 40)], back_to_back(10, 1.0)], shares={"compute": 0.9, "transfer": 0.1}
    )
    run.workers[0].ledger = timeline([[*back_to_back(10, 1.0), (10, 40)]]).workers[0].ledger
    line = record_source(run, "whole = x.compute()  # it")["it"]
    run.groups = [replace(run.groups[0], count=20, items=20, total_s=20), TaskGroup("finalize", 1, 20, 20, 1)]
    run.tasks[-1].group = 1
    run.operations = [Operation(line, "ones", shape=[9], chunks=[1])]
    run.payloads = [Payload("result", "ndarray", 1, 10**9, place=line)]

    [finding] = analyze(run).findings

    assert finding.advice.endswith("\nwhole = x")
    assert finding.saving_s == pytest.approx(15, rel=0.1)


def test_the_size_of_a_chunk_is_not_given_as_that_of_its_first_array():
    payload = Payload(
        "result", "ndarray", 80, 80 * 18_000_000, 18_000_000, 60.0, SUBMIT, "work", shape="225,000 float64"
    )
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.2, "serialize": 0.8}, payloads=[payload])
    run.groups[0].items = 800

    assert "returns 18 MB for about 10 items" in analyze(run).findings[0].evidence[0]


def test_far_too_many_workers_are_not_given_more_pieces():
    lanes = [*[back_to_back(3, 3.0)] * 3, *[[(0, 0.5)]] * 37]
    run = timeline(lanes, shares={"compute": 0.2, "cpu_wait": 0.8}, cores=2)

    assert "more-pieces" not in [finding.remedy.action for finding in starvation.find(View(run))]


@pytest.mark.timing
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.light
def test_children_that_were_forked_by_hand_are_not_called_unobserved(tmp_path):
    source = """
        import os, time
        for part in range(4):
            if not (pid := os.fork()):
                while time.process_time() < 0.6:
                    pass
                os._exit(0)
            os.waitpid(pid, 0)
    """
    said = " ".join(run_script(tmp_path, source).stderr.split())

    assert "Most of the work ran in 4 Python processes that the job started by itself" in said


@pytest.mark.parametrize(("calls", "words"), [(50, "handed out 50 tasks, but ran 2 of them"), (2, "too short")])
def test_a_job_that_left_its_tasks_behind_is_not_told_to_use_more_input(calls, words):
    run = timeline([[(0, 0.5)]] * 2, submissions=[Submission(SUBMIT, "Pool.apply_async", calls)])
    run.job.exit_code = 0

    assert words in analyze(run).summary


def test_a_main_process_that_computes_beside_a_monitor_is_said_to_do_the_work():
    run = timeline([[(0, 10)]], shares={"io": 1.0}, driver=[(0, 10, {"compute": 1.0})], cores=2)

    assert verdict(View(run), [], is_complete=True)[1].startswith("The main process does nearly all the computing")
