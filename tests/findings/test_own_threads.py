"""Threads of the job's own beside a pool of processes."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample, Thread
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

JOINING = ["/lib/python3/threading.py"]
IN_POOL = ["/lib/python3/multiprocessing/pool.py", "/lib/python3/threading.py"]
LOADING = "def load():\n    for name in names:\n        todo.put(read(name))  # busy\n"
BEATING = "def beat():\n    while True:\n        time.sleep(1)  # busy\n"


def beside_idle_workers(code, state, main_waits_in):
    run = timeline([back_to_back(20, 0.05, every=0.5)] * 2, wall_s=10, feeder=[(0, 10, {state: 1.0})])
    main, ledger = run.threads[0], run.threads.pop().ledger
    run.frames += [record_source(run, code)["busy"], *(Place(file, 1, "wait") for file in main_waits_in)]
    run.stacks += [[2], [0, *range(3, len(run.frames))]]
    main.samples = [Sample(3, "queue_wait", 10, main.ledger.buckets["queue_wait"])]
    samples = [Sample(2, state, 10, ledger.buckets[state])]
    run.threads.append(Thread("Thread-1", 0, "other", 0, 10, ledger, samples=samples))
    return analyze(run)


@pytest.mark.parametrize("state", ["compute", "io"])
def test_a_thread_that_the_main_thread_waits_for_starves_the_workers(state):
    diagnosis = beside_idle_workers(LOADING, state, JOINING)

    assert (diagnosis.verdict, diagnosis.findings[0].place.function) == ("starvation", "load")
    assert "helper" in [account.role for account in diagnosis.others]


@pytest.mark.parametrize(("code", "state", "waits_in"), [(LOADING, "compute", IN_POOL), (BEATING, "io", JOINING)])
def test_one_that_nobody_waits_for_or_that_only_keeps_time_is_not_blamed(code, state, waits_in):
    diagnosis = beside_idle_workers(code, state, waits_in)

    assert not {"load", "beat"} & {finding.place.function for finding in diagnosis.findings if finding.place}
    assert "helper" not in [account.role for account in diagnosis.others]


@pytest.mark.timing
@pytest.mark.light
def test_a_job_that_runs_in_a_thread_is_judged_as_in_the_main_one(tmp_path):
    source = """
        import multiprocessing, threading, time
        def job(pool):
            for step in range(20):
                time.sleep(0.1)
                pool.map(time.sleep, [0.005] * 2)
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                thread = threading.Thread(target=job, args=[pool])
                thread.start()
                thread.join()
    """
    result = run_script(tmp_path, source)
    [alarm] = analyze(result.run).alarms

    assert alarm.id == "starvation"
    assert "time.sleep(0.1)" in result.run.sources[alarm.place.file][alarm.place.line].text


@pytest.mark.timing
@pytest.mark.light
def test_processes_that_wait_for_downloads_in_threads_get_more_of_those_threads(tmp_path):
    source = """
        import time
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
        def download(n):
            time.sleep(0.1)
        def parse(page):
            return sum(range(500_000))
        if __name__ == "__main__":
            with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(2) as threads:
                processes.submit(int).result()
                pages = [threads.submit(download, n) for n in range(40)]
                parsed = [processes.submit(parse, page.result()) for page in as_completed(pages)]
    """
    [alarm] = analyze(run_script(tmp_path, source).run).alarms

    assert alarm.id == "io-bound"
    assert alarm.advice.endswith("with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(8) as threads:")


THREADS_IN_TASKS = """
    import multiprocessing, time
    from concurrent.futures import ThreadPoolExecutor
    def fetch(n):
        time.sleep(0.05)
    def shard(n):
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(fetch, range(20)))
    if __name__ == "__main__":
        with multiprocessing.Pool(2) as pool:
            pool.map(shard, range(8))
"""


@pytest.mark.jobs
def test_the_tasks_of_threads_in_a_pools_worker_are_all_counted(tmp_path):
    groups = run_script(tmp_path, THREADS_IN_TASKS).run.groups

    assert {group.name: group.count for group in groups} == {"fetch": 160, "shard": 8}


@pytest.mark.timing
@pytest.mark.light
def test_processes_that_wait_for_their_own_threads_are_not_starved(tmp_path):
    alarms = analyze(run_script(tmp_path, THREADS_IN_TASKS).run).alarms

    assert [(each.id, each.place.function) for each in alarms] == [("io-bound", "fetch")]


@pytest.mark.timing
@pytest.mark.light
def test_a_pool_of_one_that_feeds_another_pool_is_told_to_grow(tmp_path):
    source = """
        import multiprocessing as mp, time
        def extract(n):
            began = time.thread_time()
            while time.thread_time() - began < 0.05:
                sum(range(1000))
        def load(row):
            return sum(range(100_000))
        if __name__ == "__main__":
            with mp.Pool(2) as second, mp.Pool(1) as first:
                list(second.imap(load, first.imap(extract, range(50))))
    """
    diagnosis = analyze(run_script(tmp_path, source).run)
    alarm = diagnosis.alarms[0]

    assert alarm.title == "One pool holds up the other"
    assert alarm.advice.endswith(f"with mp.Pool(2) as second, mp.Pool({int(diagnosis.cores)}) as first:")
