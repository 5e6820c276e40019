"""Every kind of pool is found without a setting, and its workers are told from its helpers."""

import pytest

from tests.support.command import run_script

PRELUDE = """
import multiprocessing as mp, sys, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

def work(n):
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass
    return n

if __name__ == "__main__":
    items = list(range(20))
"""
POOLS = {
    "pool.map fork": ("multiprocessing", "with mp.get_context('fork').Pool(2) as p: out = p.map(work, items, 1)"),
    "pool.imap spawn": ("multiprocessing", "with mp.get_context('spawn').Pool(2) as p: out = [*p.imap(work, items)]"),
    "apply_async forkserver": (
        "multiprocessing",
        "with mp.get_context('forkserver').Pool(2) as p: out = [r.get() for r in [p.apply_async(work, (n,)) for n in items]]",  # noqa: E501
    ),
    "thread pool": ("multiprocessing", "with ThreadPool(2) as p: out = p.map(work, items, 1)"),
    "process executor": ("futures", "with ProcessPoolExecutor(2) as p: out = [*p.map(work, items)]"),
    "thread executor": ("futures", "with ThreadPoolExecutor(2) as p: out = [*p.map(work, items)]"),
    "loky": ("joblib", "import joblib as j; out = j.Parallel(2, batch_size=1)(j.delayed(work)(n) for n in items)"),
    "joblib threads": (
        "joblib",
        "import joblib as j; out = j.Parallel(2, prefer='threads')(j.delayed(work)(n) for n in items)",
    ),
    "joblib multiprocessing": (
        "multiprocessing",
        "import joblib as j; out = j.Parallel(2, 'multiprocessing', batch_size=1)(j.delayed(work)(n) for n in items)",
    ),
    "dask threads": (
        "dask",
        "import dask; out = dask.compute(*map(dask.delayed(work), items), scheduler='threads', num_workers=2)",
    ),
    "dask processes": (
        "dask",
        "import dask; out = dask.compute(*map(dask.delayed(work), items), scheduler='processes', num_workers=2)",
    ),
}
SUBMIT_LINE = PRELUDE.lstrip("\n").count("\n") + 1


@pytest.mark.parametrize("kind", POOLS)
def test_a_pool_has_two_workers_whose_ledgers_hold_its_tasks(tmp_path, kind):
    engine, line = POOLS[kind]
    result = run_script(tmp_path, f"{PRELUDE}    {line}\n    print(sum(out))\n")

    assert (result.status, result.stdout) == (0, "190\n")
    workers = result.json["workers"]
    assert result.json["job"]["engines"] == [engine]
    assert len(workers) == 2
    assert sum(worker["tasks"] for worker in workers) == 20
    assert sum(worker["time_s"]["compute"] for worker in workers) == pytest.approx(0.4, rel=0.3)
    for worker in workers:
        assert sum(s or 0 for s in worker["time_s"].values()) == pytest.approx(worker["lifetime_s"], abs=0.01)
        assert worker["peak_rss_bytes"] > 1e6
    [group] = [group for group in result.run.groups if group.count]
    assert (group.name, group.place.line) == ("work", SUBMIT_LINE)
    assert [gap.text for gap in result.run.gaps] == []


@pytest.mark.jobs
def test_tiny_tasks_are_counted_exactly_though_the_pool_kills_its_workers(tmp_path):
    source = """
        from multiprocessing import Pool
        if __name__ == "__main__":
            with Pool(2) as pool:
                sum(pool.imap_unordered(abs, range(20_000)))
    """
    result = run_script(tmp_path, source)

    assert sum(worker["tasks"] for worker in result.json["workers"]) == 20_000
    (group,), tasks = result.run.groups, result.run.tasks
    assert group.count == group.items == sum(group.durations.values()) == 20_000
    assert 200 < len(tasks) < 5_000
    assert sum(task.weight for task in tasks) == pytest.approx(20_000, rel=0.01)


@pytest.mark.jobs
def test_a_pickler_that_the_job_puts_in_later_gets_every_tiny_message(tmp_path):
    source = """
        import multiprocessing
        from multiprocessing.reduction import ForkingPickler

        def count_messages():
            standard = ForkingPickler.dumps
            ForkingPickler.dumps = lambda message: counted.append(message is not None) or standard(message)

        def sent_so_far(_):
            return sum(counted)

        counted = []
        with multiprocessing.get_context("fork").Pool(1, count_messages) as pool:
            count_messages()
            print(max(pool.imap(sent_so_far, range(5_000))), sum(counted))
    """
    assert run_script(tmp_path, source).stdout == "4999 5000\n"


@pytest.mark.jobs
def test_what_stands_out_among_tiny_tasks_is_seen_and_reaches_the_job(tmp_path):
    source = """
        import time
        from multiprocessing import Pool

        def mostly_tiny(n):
            if n == 25_010:
                time.sleep(0.3)
            if n == 25_020:
                raise KeyError(n)
            return bytes(3_000_000) if n == 25_030 else (lambda: n) if n == 25_040 else n

        if __name__ == "__main__":
            with Pool(2) as pool:
                results = pool.imap(mostly_tiny, range(30_000))
                for _ in range(30_000):
                    try:
                        next(results)
                    except Exception as error:
                        print(type(error).__name__)
                print(sum(pool.imap(abs, range(100))))
    """
    result = run_script(tmp_path, source)

    assert result.stdout.split() == ["KeyError", "MaybeEncodingError", "4950"]
    groups = {group.name: group for group in result.run.groups}
    assert sum(group.count for group in groups.values()) == 30_100
    assert groups["mostly_tiny"].count == 30_000 and groups["mostly_tiny"].max_s >= 0.3
    assert max(task.end - task.start for task in result.run.tasks) >= 0.3
    assert sum(p.count for p in result.run.payloads if p.kind == "task") == 30_100
    assert max(p.total_bytes for p in result.run.payloads if p.kind == "result") >= 3_000_000
    assert [gap.text for gap in result.run.gaps] == []


@pytest.mark.jobs
def test_tiny_tasks_of_threads_are_counted_exactly_and_what_stands_out_is_seen(tmp_path):
    source = """
        import time
        from multiprocessing.pool import ThreadPool

        def mostly_tiny(n):
            if n == 25_010:
                time.sleep(0.3)
            return 1 // (n - 25_020)

        with ThreadPool(2) as pool:
            results = pool.imap(mostly_tiny, range(30_000))
            others = pool.imap(abs, range(5_000))
            for _ in range(30_000):
                try:
                    next(results)
                except ZeroDivisionError:
                    print("raised")
            print(sum(others), sum(pool.map(float, range(5_001), chunksize=10)))
    """
    result = run_script(tmp_path, source)

    assert result.stdout.split() == ["raised", "12497500", "12502500.0"]
    groups = {group.name: group for group in result.run.groups}
    counts = {name: (group.count, group.items) for name, group in groups.items()}
    assert counts == {"mostly_tiny": (30_000, 30_000), "abs": (5_000, 5_000), "float": (501, 5_001)}
    assert groups["mostly_tiny"].max_s >= 0.3
    assert max(task.end - task.start for task in result.run.tasks) >= 0.3
    assert [gap.text for gap in result.run.gaps] == []


ONE_BY_ONE = {
    "Executor.submit": ("ProcessPoolExecutor", "pool.submit(function, n).result"),
    "Executor.submit in threads": ("ThreadPoolExecutor", "pool.submit(function, n).result"),
    "Pool.apply_async": ("Pool", "pool.apply_async(function, (n,)).get"),
    "Pool.apply_async in threads": ("ThreadPool", "pool.apply_async(function, (n,)).get"),
}


@pytest.mark.jobs
@pytest.mark.parametrize("kind", ONE_BY_ONE)
def test_tiny_tasks_that_are_submitted_one_by_one_are_counted_exactly(tmp_path, kind):
    pool, submit = ONE_BY_ONE[kind]
    source = f"""
        import time
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from multiprocessing.pool import Pool, ThreadPool

        def mostly_tiny(n):
            if n == 5_010:
                time.sleep(0.3)
            return bytes(3_000_000) if n == 5_030 else 1 // (n - 5_020)

        if __name__ == "__main__":
            with {pool}(2) as pool:
                getters = []
                for n in range(8_000):
                    function = abs if 6_000 <= n < 6_003 else mostly_tiny
                    getters.append({submit})
                for n in range(100):
                    getters.append({submit})
                for get in getters:
                    try:
                        get()
                    except ZeroDivisionError:
                        print("raised")
                if hasattr(pool, "join"):  # Of a worker that is killed, the last tasks all go by one name.
                    pool.close()
                    pool.join()
    """
    result = run_script(tmp_path, source)

    run = result.run
    assert result.stdout == "raised\n"
    assert {group.name: group.count for group in run.groups} == {"mostly_tiny": 8_097, "abs": 3}
    assert max(task.end - task.start for task in run.tasks) >= 0.3
    submitted = {entry.place.line: entry.calls for entry in run.submissions if entry.api == kind.split()[0]}
    assert submitted == {15: 8_000, 17: 100}
    if "threads" not in kind:
        assert sum(p.count for p in run.payloads if p.kind == "task") == 8_100
        assert max(p.total_bytes for p in run.payloads if p.kind == "result") >= 3_000_000
    assert [gap.text for gap in run.gaps] == []


@pytest.mark.jobs
def test_an_executors_tiny_tasks_are_told_apart_by_function_and_by_chunk(tmp_path):
    source = """
        from concurrent.futures import ProcessPoolExecutor

        if __name__ == "__main__":
            with ProcessPoolExecutor(2) as pool:
                singly = pool.map(abs, range(4_000))
                chunks = pool.map(abs, range(4_000), chunksize=10)
                others = pool.map(float, range(2_000))
                print(sum(singly), sum(chunks), sum(pool.map(round, range(3_000))), sum(others))
    """
    result = run_script(tmp_path, source)

    assert result.stdout.split() == ["7998000", "7998000", "4498500", "1999000.0"]
    counts = {group.name: (group.count, group.items, group.place.line) for group in result.run.groups}
    assert counts == {"abs": (4_400, 8_000, 6), "float": (2_000, 2_000, 7), "round": (3_000, 3_000, 8)}


@pytest.mark.jobs
@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_dasks_tiny_tasks_keep_their_names_and_keys_on_an_executor(tmp_path, scheduler):
    source = f"""
        import dask

        if __name__ == "__main__":
            tasks = [dask.delayed(abs)(n) for n in range(2_000)]
            print(sum(dask.compute(*tasks, scheduler="{scheduler}", num_workers=2, chunksize=1)))
    """
    result = run_script(tmp_path, source)

    assert result.stdout == "1999000\n"
    assert {group.name: group.count for group in result.run.groups} == {"abs": 2_000}
    assert len(result.run.tasks) == 2_000


@pytest.mark.jobs
def test_a_long_task_shortly_before_the_pool_ends_its_worker_is_seen(tmp_path):
    source = """
        import sys, time
        from multiprocessing import Pool

        def nap(seconds):
            sys._diagnose_probe._thread.stop()  # So that only the tally can tell.
            time.sleep(seconds)

        if __name__ == "__main__":
            with Pool(1) as pool:
                pool.map(nap, [0, 0, 0.3, 0, 0], chunksize=1)
    """
    run = run_script(tmp_path, source).run

    (group,) = run.groups
    assert group.count == 5 and group.max_s >= 0.3
    assert sum(task.end - task.start >= 0.3 for task in run.tasks) == 1


@pytest.mark.jobs
def test_a_cancelled_call_is_no_task(tmp_path):
    source = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        go = threading.Event()
        with ThreadPoolExecutor(1) as executor:
            executor.submit(go.wait)
            print(executor.submit(abs, 1).cancel())
            go.set()
    """
    result = run_script(tmp_path, source)

    assert result.stdout == "True\n"
    assert {group.name: group.count for group in result.run.groups} == {"wait": 1}


@pytest.mark.jobs
def test_the_threads_in_which_pandas_parses_a_file_are_no_workers(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "123456,0.654321\n" * 800_000)
    source = """
        import pandas as pd
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as executor:
            print(sum(map(len, executor.map(pd.read_csv, ["rows.csv"] * 20))))
    """
    result = run_script(tmp_path, source)

    assert result.stdout == "16000000\n"
    assert {group.name: group.count for group in result.run.groups} == {"read_csv": 20}
    [worker] = result.run.workers
    assert worker.ledger.totals["compute"] > worker.ledger.totals["queue_wait"]


@pytest.mark.jobs
def test_a_chunk_is_one_task_of_many_items(tmp_path):
    source = """
        from multiprocessing import Pool
        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(abs, range(100), chunksize=25)
    """
    [group] = run_script(tmp_path, source).run.groups

    assert (group.name, group.count, group.items) == ("abs", 4, 100)


@pytest.mark.jobs
def test_scikit_learn_is_seen_through_joblib(tmp_path):
    source = """
        from sklearn.datasets import make_classification
        from sklearn.model_selection import cross_val_score
        from sklearn.tree import DecisionTreeClassifier
        cross_val_score(DecisionTreeClassifier(), *make_classification(500), cv=4, n_jobs=2)
    """
    result = run_script(tmp_path, source)

    assert result.json["job"]["engines"] == ["joblib"]
    assert [(group.items, group.place.line) for group in result.run.groups] == [(4, 4)]


def test_a_script_with_no_parallelism_has_one_lane_and_unused_cores(tmp_path):
    source = """
        import time
        while time.thread_time() < 1.5:
            sum(range(10_000))
    """
    result = run_script(tmp_path, source)

    assert result.json["workers"] == []
    assert result.json["verdict"] == "healthy"
    assert "not parallel" in result.stderr
    assert "job.py:3" in result.stderr
