"""`diagnose.watch` in real scripts, each in an interpreter of its own."""

import json
import os
import subprocess
import sys
import textwrap

import psutil
import pytest

import diagnose
from tests.support.cluster import cluster_in
from tests.support.command import wait_until

PRELUDE = """
import json, multiprocessing, os, sys, threading, time
import diagnose

def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass

def use_pool(method="fork"):
    with multiprocessing.get_context(method).Pool(2) as pool:
        pool.map(work, [0.02] * 12, chunksize=1)

def tell(value):
    print(json.dumps(value), flush=True)

def tasks(block):
    return sum(worker.tasks for worker in block.diagnosis.workers)

if __name__ == "__main__":
"""


@pytest.fixture
def temporary(tmp_path_factory):
    """Not below `tmp_path`: a fork server's socket goes here, and its path must be short."""
    return tmp_path_factory.mktemp("tmp")


@pytest.fixture
def script(tmp_path, temporary):
    def run(body, status=0):
        (tmp_path / "job.py").write_text(PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
        environment = {**os.environ, "TMPDIR": str(temporary), "DIAGNOSE_DEBUG": "1"}
        done = subprocess.run(
            [sys.executable, "job.py"], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    return run


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_block_sees_its_own_pool(script, method):
    told, errors = script(f"""
        for _ in range(2):
            with diagnose.watch() as block:
                use_pool({method!r})
            tell([len(block.diagnosis.workers), tasks(block), block.diagnosis.job.engines])
    """)
    assert told == [[2, 12, ["multiprocessing"]]] * 2
    assert errors.count("2 workers on") == 2


def test_nothing_is_left_after_a_block_that_raised(script, temporary):
    told, errors = script("""
        import concurrent.futures.process, multiprocessing.spawn, psutil

        def state():
            modules = [m for name, m in sys.modules.items() if name.startswith(("multiprocessing", "concurrent"))]
            owners = [os] + modules + [v for m in modules for v in vars(m).values() if isinstance(v, type)]
            hooks = {(repr(o), k): v for o in owners for k, v in vars(o).items() if hasattr(v, '__get__') or o is os}
            me = psutil.Process()
            return hooks, [dict(os.environ), list(sys.meta_path), sys.gettrace(), sys.getprofile(), me.children()]

        use_pool()
        hooks, rest = state()
        try:
            with diagnose.watch(show=False) as block:
                use_pool()
                tell(any(state()[0][key] is not hook for key, hook in hooks.items()))
                raise KeyError("mine")
        except KeyError:
            now, rest_now = state()
            tell([[key for key in hooks if now[key] is not hooks[key]], rest == rest_now, len(sys._current_frames())])
            tell(tasks(block))
    """)
    assert told == [True, [[], True, 1], 12]
    assert errors == ""
    assert list(temporary.iterdir()) == []


def test_a_pool_older_than_the_block_is_a_blind_spot(script):
    told, _ = script("""
        with multiprocessing.Pool(1) as pool, diagnose.watch(show=False) as block:
            pool.map(work, [1.0])
        tell([block.diagnosis.verdict, block.diagnosis.blind_spots])
    """)
    assert told[0][0] == "inconclusive"
    assert any("before this block" in spot for spot in told[0][1])


def test_a_block_inside_a_block_runs_with_a_warning(script):
    told, errors = script("""
        with diagnose.watch(show=False) as outer:
            with diagnose.watch():
                pass
            use_pool()
        tell(tasks(outer))
    """)
    assert told == [12]
    assert "watches this process already" in errors


def test_a_killed_process_leaves_no_helper_and_no_files(script, temporary):
    told, _ = script(
        """
        import psutil
        with diagnose.watch():
            tell(psutil.Process().children()[0].pid)
            os._exit(9)
        """,
        status=9,
    )
    wait_until(lambda: not list(temporary.iterdir()))
    wait_until(lambda: not psutil.pid_exists(told[0]) or psutil.Process(told[0]).status() == psutil.STATUS_ZOMBIE)


def test_a_saved_diagnosis_loads_with_the_fields_of_the_json(script, tmp_path):
    told, _ = script("""
        with diagnose.watch(show=False) as block:
            use_pool()
        block.diagnosis.save("block.diagnose")
        tell(json.loads(block.diagnosis.to_json()))
    """)
    loaded = diagnose.load(tmp_path / "block.diagnose")
    assert json.loads(loaded.to_json()) == told[0]
    assert all(hasattr(loaded, key) for key in told[0])
    assert loaded.task_groups[0].location.file == "job.py"
    assert str(loaded).startswith("job.py:")
    assert loaded.to_html().startswith("<!doctype html>")


@pytest.mark.quick
def test_wrong_use_gets_one_clear_error(tmp_path):
    with pytest.raises(diagnose.DiagnoseError, match="missing"):
        diagnose.load(tmp_path / "missing")
    with pytest.raises(diagnose.DiagnoseError, match="Dask Client"):
        diagnose.watch(print)
    with pytest.raises(diagnose.DiagnoseError, match="not ended"):
        _ = diagnose.watch().diagnosis


def test_importing_the_package_imports_nothing_else(script):
    told, _ = script("tell([name for name in sys.modules if name.startswith(('diagnose.', 'numpy', 'rich'))])")
    assert told == [[]]


def test_a_running_remote_cluster_is_watched_and_left_clean(script, tmp_path):
    with cluster_in(tmp_path) as cluster:
        told, _ = script(f"""
            from distributed import Client
            with Client({cluster.address!r}, set_as_default=False) as client:
                client.gather(client.map(time.sleep, [0.01] * 5, pure=False))
                for count in (8, 4):
                    with diagnose.watch(client, show=False) as block:
                        client.gather(client.map(work, [0.05] * count, pure=False))
                    tell([len(block.diagnosis.workers), tasks(block), block.diagnosis.blind_spots])
        """)
        assert told == [[2, 8, []], [2, 4, []]]
        assert cluster.traces() == "[]"


@pytest.mark.parametrize("processes", [True, False])
def test_a_local_cluster_is_counted_once_whenever_it_was_made(script, processes):
    told, _ = script(f"""
        from distributed import Client
        with diagnose.watch(show=False) as first:
            client = Client(n_workers=2, threads_per_worker=1, processes={processes}, dashboard_address=None)
            client.gather(client.map(work, [0.05] * 6, pure=False))
        with diagnose.watch(show=False) as second:
            client.gather(client.map(work, [0.05] * 4, pure=False))
        client.close()
        for block in (first, second):
            tell([len(block.diagnosis.workers), tasks(block), len({{w.host for w in block.diagnosis.workers}})])
    """)
    assert told == [[2, 6, 1], [2, 4, 1]]
