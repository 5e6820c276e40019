"""The ledger against jobs that time their own phases, with /proc and without."""

import json

import pytest

from tests.support.command import run_script

JOB = """
import json, multiprocessing, os, sys, time
from collections import Counter

truth = Counter()

def spin(cpu_s):
    until = time.thread_time() + cpu_s
    while time.thread_time() < until:
        sum(n for n in range(2_000))

def keep(shared):
    global lock
    lock = shared

def task(engine):
    if engine == "distributed":
        from distributed import Lock
        keep(Lock("truth"))
    asked = time.perf_counter()
    with lock:
        got = time.perf_counter()
        time.sleep(0.2)
    slept = time.perf_counter()
    spin(0.1)
    return os.getpid(), {"lock_wait": got - asked, "io": slept - got, "compute": 0.1}

if __name__ == "__main__":
    engine = sys.argv[1]
    if engine == "distributed":
        from distributed import Client
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
            print(json.dumps(client.gather(client.map(task, [engine] * 12, pure=False))))
    else:
        with multiprocessing.Pool(2, keep, (multiprocessing.Lock(),)) as pool:
            print(json.dumps(pool.map(task, [engine] * 12, chunksize=1)))
"""


@pytest.mark.parametrize("disabled", ["", "proc,py-spy"])
@pytest.mark.parametrize("engine", ["multiprocessing", "distributed"])
def test_each_state_is_near_what_the_job_timed_itself(tmp_path, engine, disabled):
    result = run_script(tmp_path, JOB, engine, env={"DIAGNOSE_DISABLE": disabled})

    timed = json.loads(result.stdout)
    assert len(result.json["workers"]) == 2
    for worker in result.json["workers"]:
        own = [phases for pid, phases in timed if pid == worker["pid"]]
        assert worker["tasks"] == len(own)
        for state in ("compute", "lock_wait", "io"):
            true_s = sum(phases[state] for phases in own)
            assert worker["time_s"][state] == pytest.approx(true_s, abs=0.12 * worker["lifetime_s"]), state
        assert (worker["time_s"]["cpu_wait"] is None) == bool(disabled)


def test_waiting_for_the_gil_is_not_taken_for_the_brief_sleeps_in_between(tmp_path):
    source = """
        import time
        from concurrent.futures import ThreadPoolExecutor

        def task(_):
            for _ in range(6):
                until = time.thread_time() + 0.25
                while time.thread_time() < until:
                    sum(n for n in range(2_000))
                time.sleep(0.001)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(task, range(2)))
    """
    workers = run_script(tmp_path, source).json["workers"]

    io_s, gil_s = (sum(worker["time_s"][state] for worker in workers) for state in ("io", "gil_wait"))
    assert io_s < 0.25 * gil_s


def test_a_pause_between_two_calls_gets_none_of_their_work(tmp_path):
    source = """
        import time
        from multiprocessing import Pool

        def work(_):
            until = time.thread_time() + 0.1
            while time.thread_time() < until:
                sum(n for n in range(2_000))

        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(work, range(50))
                time.sleep(1)
                pool.map(work, range(20))
                time.sleep(1)
    """
    stages = run_script(tmp_path, source).json["stages"]

    [pause] = [stage for stage in stages if stage["location"] and stage["location"]["line"] == 12]
    assert pause["efficiency"] < 0.05
