"""Threads that both wait for the GIL and read or sleep, in made-up runs."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.timelines import back_to_back, timeline


def threads(lanes, **shares):
    run = timeline(lanes, shares=shares, cores=2)
    for worker in run.workers:
        worker.is_thread, worker.process = True, 0
    return run


def test_a_core_that_a_thread_could_use_is_lost_to_the_gil_however_many_others_read():
    run = threads([back_to_back(40, 1.0)] * 6, compute=1 / 6, gil_wait=1.5 / 6, io=3.5 / 6)

    finding = analyze(run).findings[0]

    assert (finding.id, finding.remedy.action, finding.remedy.value) == ("gil-contention", "use-processes", 6)
    assert "So 6 threads did the work of 1.0." in finding.evidence


def test_threads_that_hardly_read_get_one_process_for_each_core():
    run = threads([back_to_back(40, 1.0)] * 6, compute=1 / 6, gil_wait=4.9 / 6, io=0.1 / 6)

    assert analyze(run).findings[0].remedy.value == 2


def test_very_many_threads_stay_and_hand_their_computing_to_a_few_processes():
    run = threads([back_to_back(40, 1.0)] * 50, compute=1 / 50, gil_wait=29 / 50, io=20 / 50)

    finding = analyze(run).findings[0]

    assert finding.remedy.action == "add-processes"
    assert "multiprocessing.Pool(2)" in finding.advice


def test_a_worker_of_very_many_threads_is_told_to_share_them_among_workers():
    run = timeline([back_to_back(40, 1.0)], shares={"compute": 1.0, "gil_wait": 29.0, "io": 20.0}, cores=2)
    run.workers[0].threads, run.workers[0].engine, run.engines = 50, "distributed", ["distributed"]

    [advice] = [finding.advice for finding in analyze(run).findings if finding.id == "gil-contention"]

    assert "2 worker processes of 21 each" in advice


def test_a_quota_of_half_a_core_still_gets_a_report():
    run = timeline([back_to_back(40, 1.0)], shares={"compute": 0.3, "gil_wait": 29.7, "io": 20.0}, cores=0.5)
    run.workers[0].threads, run.workers[0].engine, run.engines = 50, "distributed", ["distributed"]

    assert [each.advice for each in analyze(run).findings if " 0 worker" in each.advice] == []


def test_a_lock_whose_holder_waits_for_the_gil_is_not_to_blame():
    run = threads([back_to_back(40, 1.0)] * 4, compute=0.25, gil_wait=0.2, lock_wait=0.55)

    [finding] = analyze(run).findings

    assert (finding.id, finding.saving_s) == ("gil-contention", pytest.approx(20, rel=0.15))


def test_a_little_wait_for_the_gil_leaves_the_lock_to_blame():
    run = threads([back_to_back(40, 1.0)] * 2, compute=0.5, gil_wait=0.15, lock_wait=0.35)

    assert analyze(run).verdict == "lock-contention"


def test_brief_waits_for_the_gil_leave_the_reads_to_blame():
    run = threads([back_to_back(40, 1.0)] * 3, compute=0.1, gil_wait=0.01, io=0.89)

    assert analyze(run).verdict == "io-bound"


def test_nothing_is_promised_while_one_task_computes_throughout():
    run = threads([[(0, 40)], *[back_to_back(40, 1.0)] * 3], compute=0.01, gil_wait=0.69, io=0.3)
    run.workers[0].ledger = threads([[(0, 40)]], compute=1.0).workers[0].ledger

    assert not {"gil-contention", "io-bound"} & {finding.id for finding in analyze(run).findings}
