"""Tasks that hand their work to a pool of their own."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.dask_worker import DaskWorkerTotals
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.probe.wire import DaskWorkerWindow
from tests.support.command import run_script

JOB = """
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

def fetch(n):
    time.sleep(0.05)

def shard(items):
    with ThreadPoolExecutor(max_workers=1) as threads:
        return [each.result() for each in [threads.submit(fetch, n) for n in items]]

if __name__ == "__main__":
    with OUTER(2) as pool:
        list(pool.map(shard, [range(20)] * 4))
"""


@pytest.mark.timing
@pytest.mark.parametrize("outer", ["ProcessPoolExecutor", "ThreadPoolExecutor"])
@pytest.mark.light
def test_a_task_that_waits_for_its_own_pool_is_not_idle_and_each_pool_gets_its_share(tmp_path, outer):
    run = run_script(tmp_path, JOB.replace("OUTER", outer)).run
    diagnosis = analyze(run)

    assert {group.name: group.place.line for group in run.groups} == {"fetch": 9, "shard": 13}
    assert View(run).peak_lanes == 2
    assert [alarm.id for alarm in diagnosis.alarms] == ["io-bound"]
    assert "let 8 calls of `fetch` wait at once" in diagnosis.alarms[0].advice
    assert diagnosis.alarms[0].advice.endswith("with ThreadPoolExecutor(max_workers=4) as threads:")
    assert diagnosis.what_if == []


@pytest.mark.timing
@pytest.mark.light
def test_threads_that_a_task_starts_by_hand_are_its_workers(tmp_path):
    source = """
        import multiprocessing, threading, time
        def fetch():
            for _ in range(20):
                time.sleep(0.1)
        def crawl():
            threads = [threading.Thread(target=fetch) for _ in range(2)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        if __name__ == "__main__":
            multiprocessing.Process(target=crawl).start()
    """
    [alarm] = analyze(run_script(tmp_path, source).run).alarms

    assert (alarm.id, alarm.place.function) == ("io-bound", "fetch")
    assert "8 threads that run `fetch`, in place of 2" in alarm.advice


@pytest.mark.timing
@pytest.mark.light
def test_one_thread_that_feeds_two_processes_is_too_few_and_their_exit_is_no_death(tmp_path):
    source = """
        import time
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        def parse(n):
            end = time.thread_time() + 0.04
            while time.thread_time() < end:
                sum(range(1000))
        def handle(n):
            processes.submit(parse, n).result()
        if __name__ == "__main__":
            with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(1) as threads:
                list(threads.map(handle, range(60)))
    """
    alarms = analyze(run_script(tmp_path, source).run).alarms

    assert "worker-death" not in [alarm.id for alarm in alarms]
    assert alarms[0].title == "Too few threads feed a pool"


def test_a_task_that_has_left_a_dask_workers_pool_takes_no_time_from_those_that_run():
    worker = DaskWorkerTotals(StackTable(), 0.0, "tcp://worker")
    in_lanes = [Charge("compute", 0.9, None), Charge("queue_wait", 3.0, None)]

    charges = worker.with_idle_time(1.0, DaskWorkerWindow(), in_lanes, {})

    spent = {charge.state: charge.seconds for charge in charges if charge.seconds}
    assert spent == pytest.approx({"compute": 0.9, "queue_wait": 0.1})


@pytest.mark.timing
@pytest.mark.light
def test_threads_inside_a_pools_process_are_not_told_to_become_its_children(tmp_path):
    source = """
        import multiprocessing, time
        from concurrent.futures import ThreadPoolExecutor
        def count(n):
            end = time.thread_time() + 0.1
            while time.thread_time() < end:
                sum(k * k for k in range(10_000))
        def batch(items):
            with ThreadPoolExecutor(4) as threads:
                list(threads.map(count, items))
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                pool.map(batch, [range(24)])
    """
    alarm = analyze(run_script(tmp_path, source).run).alarms[0]

    assert alarm.id == "gil-contention"
    assert alarm.advice.startswith("These threads run inside a call of `batch`")


@pytest.mark.timing
@pytest.mark.light
def test_a_job_that_runs_in_a_process_of_its_own_is_judged_as_in_the_main_one(tmp_path):
    source = """
        import multiprocessing, time
        def job():
            with multiprocessing.Pool(2) as pool:
                for step in range(20):
                    time.sleep(0.1)
                    pool.map(time.sleep, [0.005] * 2)
        if __name__ == "__main__":
            multiprocessing.Process(target=job).start()
    """
    run = run_script(tmp_path, source).run
    [alarm] = analyze(run).alarms

    assert (len(run.workers), [group.name for group in run.groups]) == (2, ["sleep"])
    assert (alarm.id, run.text_at(alarm.place)) == ("starvation", "time.sleep(0.1)")
