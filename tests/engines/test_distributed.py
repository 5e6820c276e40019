"""A LocalCluster: its workers, their threads, the scheduler, and tasks' dependencies."""

import pytest

from tests.support.command import run_script

JOB = """
import time, dask
from distributed import Client

def load(n):
    time.sleep(0.1)
    return n

def total(parts):
    return sum(parts)

if __name__ == "__main__":
    with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=2, threads_per_worker=2, {options}):
        print(dask.delayed(total)([dask.delayed(load)(n) for n in range(12)]).compute())
"""


@pytest.mark.parametrize("options", ["processes=True", "processes=False, protocol='tcp'"])
def test_workers_are_told_from_the_scheduler_and_the_driver(tmp_path, options):
    result = run_script(tmp_path, JOB.format(options=options))

    assert (result.status, result.stdout) == (0, "66\n")
    workers = result.json["workers"]
    assert [worker["threads"] for worker in workers] == [2, 2]
    assert sum(worker["tasks"] for worker in workers) == 13
    assert sum(worker["time_s"]["io"] for worker in workers) == pytest.approx(1.2, rel=0.4)
    for worker in workers:
        assert sum(s or 0 for s in worker["time_s"].values()) == pytest.approx(2 * worker["lifetime_s"], abs=0.01)
    groups = {group.name: group for group in result.run.groups}
    assert (groups["total"].depends_on, groups["load"].place.line) == (["load"], 13)
    assert {"main", "scheduler"} <= {thread.role for thread in result.run.threads}
    assert "worker-death" not in {finding["id"] for finding in result.json["findings"]}
    assert [gap.text for gap in result.run.gaps] == []


def test_async_tasks_are_tasks_and_their_time_is_told_apart(tmp_path):
    source = """
        import asyncio, time
        from distributed import Client

        async def download(n):
            await asyncio.sleep(0.25)

        async def parse(n):
            await asyncio.sleep(0)
            until = time.thread_time() + 0.25
            while time.thread_time() < until:
                sum(range(1000))
            if n == 3:
                raise KeyError(n)

        if __name__ == "__main__":
            with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=1, threads_per_worker=2) as client:
                client.gather(client.map(download, range(8)))
                print([type(client.submit(parse, n).exception()).__name__ for n in range(4)])
    """
    result = run_script(tmp_path, source)

    assert result.stdout == "['NoneType', 'NoneType', 'NoneType', 'KeyError']\n"
    assert {group.name: group.count for group in result.run.groups} == {"download": 8, "parse": 4}
    [worker] = result.json["workers"]
    assert worker["time_s"]["compute"] == pytest.approx(1.0, rel=0.3)
    assert worker["time_s"]["io"] == pytest.approx(2.0, rel=0.3)
    assert sum(s or 0 for s in worker["time_s"].values()) == pytest.approx(2 * worker["lifetime_s"], abs=0.01)
    hottest = max((s for s in result.run.workers[0].samples if s.state == "compute"), key=lambda s: s.seconds)
    assert result.run.frames[result.run.stacks[hottest.stack][-1]].function == "parse"


@pytest.mark.jobs
def test_bytes_fetched_from_peers_are_counted(tmp_path):
    source = """
        import time
        from distributed import Client

        if __name__ == "__main__":
            with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=2) as client:
                maker, reader = client.nthreads()
                for size in (1_000_000, 20_000_000):  # The second is opened in another thread.
                    client.submit(len, client.submit(bytes, size, workers=[maker]), workers=[reader]).result()
                time.sleep(1)  # A worker is read while it is up.
    """
    run = run_script(tmp_path, source).run

    assert sorted(worker.counters["fetched_bytes"] for worker in run.workers) == [0, pytest.approx(21e6, rel=0.01)]
    assert sum(each.total_bytes for each in run.payloads if each.kind == "peer") == pytest.approx(21e6, rel=0.01)


@pytest.mark.light
def test_a_graph_that_a_task_builds_is_placed_in_the_script(tmp_path):
    source = """
        import dask.array as da
        from distributed import Client

        def total(size):
            return da.ones(size, chunks=2).sum().compute()

        if __name__ == "__main__":
            with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=1, threads_per_worker=2) as client:
                print(client.submit(total, 8).result())
    """
    run = run_script(tmp_path, source).run

    places = [entry.place for entry in [*run.operations, *run.submissions] if entry.place]
    assert {place.file for place in places if place.function == "total"} == {places[-1].file} <= set(run.sources)
    assert run.operations


@pytest.mark.timing
def test_results_that_are_fetched_only_to_be_sent_back_stay_on_the_cluster(tmp_path):
    source = """
        import numpy as np
        from distributed import Client
        def make(n):
            return np.full(2_500_000, n, "f8")
        if __name__ == "__main__":
            with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
                arrays = client.gather(client.map(make, range(20)))
                print(sum(client.gather(client.map(len, arrays))))
    """
    result = run_script(tmp_path, source)

    [fetched] = [each for each in result.run.payloads if each.kind == "result"]
    assert (fetched.count, fetched.total_bytes) == (20, pytest.approx(400e6, rel=0.01))
    finding = result.json["findings"][0]
    assert finding["advice"].endswith("\narrays = client.map(make, range(20))")
    assert "One task carries" not in str(result.json["findings"])


@pytest.mark.timing
@pytest.mark.parametrize(
    ("use", "advised"),
    [
        ("whole.mean()", ["whole = x + 1"]),
        ("da.from_array(whole).sum().compute()", ["whole = x + 1", "print(whole.sum().compute())"]),
    ],
)
def test_a_large_collection_is_left_on_the_workers(tmp_path, use, advised):
    source = f"""
        import dask.array as da
        from distributed import Client
        if __name__ == "__main__":
            with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
                x = da.ones((5000, 10_000), chunks=(500, 10_000))
                whole = (x + 1).compute()
                print({use})
    """
    findings = run_script(tmp_path, source).json["findings"]

    assert findings[0]["advice"].splitlines()[1:] == advised


@pytest.mark.timing
def test_a_file_that_the_script_reads_for_the_workers_is_read_by_them(tmp_path):
    source = """
        import numpy as np, pandas as pd, dask.dataframe as dd
        from distributed import Client
        if __name__ == "__main__":
            pd.DataFrame(np.zeros((2_000_000, 8)), columns=list("abcdefgh")).to_parquet("t.parquet")
            with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
                table = pd.read_parquet("t.parquet")
                lazy = dd.from_pandas(table, npartitions=4)
                for name in "abc":
                    print((lazy[name] * lazy.h).sum().compute())
    """
    findings = run_script(tmp_path, source).json["findings"]

    assert findings[0]["advice"].endswith('\nlazy = dd.read_parquet("t.parquet")')


@pytest.mark.timing
@pytest.mark.light
def test_a_client_in_a_loop_is_named_at_its_own_line(tmp_path):
    source = """
        import dask
        from distributed import Client
        def analyse(n):
            with Client(n_workers=1, threads_per_worker=1, dashboard_address=None):
                return dask.delayed(abs)(n).compute()
        if __name__ == "__main__":
            print([analyse(n) for n in range(4)])
    """
    finding = run_script(tmp_path, source).json["findings"][0]

    assert finding["id"] == "startup-overhead"
    assert finding["advice"].splitlines()[1].startswith("with Client(n_workers=1,")


def test_a_worker_has_the_usual_switch_interval_under_known_tasks_and_the_short_one_under_a_new_one(tmp_path):
    source = """
        import sys, time
        from distributed import Client

        def known(_):
            until = time.time() + 0.5
            while time.time() < until:
                sum(n for n in range(2_000))
            return sys.getswitchinterval()

        def new():
            return sys.getswitchinterval()

        if __name__ == "__main__":
            with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
                usual = (client.submit(known, number).result() > 0.004 for number in range(60))
                print(any(all([next(usual), next(usual)]) for _ in range(30)), client.submit(new).result() < 0.001)
    """
    assert run_script(tmp_path, source).stdout == "True True\n"
