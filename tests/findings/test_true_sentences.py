"""A report says nothing that the run does not bear out, and calls no plain fault healthy."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Job, Payload, Sample, SourceLine
from diagnose.recording.place import NAMELESS_FILE, Place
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
