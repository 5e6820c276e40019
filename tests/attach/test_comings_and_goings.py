"""Workers, schedulers and diagnose itself may end or hang at any moment."""

import os
import signal

import psutil
import pytest

from tests.support.cluster import HEALTHY, attach, attached, cluster_in, end, interrupt
from tests.support.command import finish, wait_until, write_script

SLOW_ON_EACH = """
names = [worker["name"] for worker in client.scheduler_info()["workers"].values()]
client.gather([client.submit(time.sleep, 0.5, pure=False, workers=[name]) for name in names * 3])
"""
RESTART_AND_RETIRE = """
addresses = {worker["name"]: address for address, worker in client.scheduler_info()["workers"].items()}
client.restart_workers([addresses["w0"]])
client.retire_workers([addresses["w1"]])
"""
WRONG_CLOCKS = """
import sys, time
true_time, error = time.time, 3600 if "scheduler" in sys.orig_argv else -900
time.time = lambda: true_time() + error
"""


def test_nothing_is_left_after_diagnose_is_killed(tmp_path):
    with cluster_in(tmp_path, workers=1) as cluster:
        with attached(tmp_path, cluster.address) as watcher:
            assert cluster.traces() != "[]"
            watcher.kill()
        cluster.ask("time.sleep(14)")
        wait_until(lambda: cluster.traces() == "[]")
        cluster.add_worker("newcomer")
        assert cluster.ask("print(client.submit(abs, -7, workers=['newcomer']).result())") == "7"
        assert "ERROR" not in cluster.log()


def test_workers_that_join_hang_and_die_are_followed_and_remembered(tmp_path):
    with cluster_in(tmp_path, workers=0) as cluster:
        victim, sleeper = cluster.add_worker("victim", "--no-nanny"), cluster.add_worker("sleeper", "--no-nanny")
        cluster.wait_for(2)
        with attached(tmp_path / "watch", cluster.address) as watcher:
            cluster.add_worker("late", "--no-nanny")
            cluster.wait_for(3)
            cluster.ask(SLOW_ON_EACH)
            with cluster.job(HEALTHY):
                os.kill(sleeper.pid, signal.SIGSTOP)
                cluster.ask("time.sleep(1)")
                end(victim)
                cluster.ask("client.submit(time.sleep, 2, workers=['late']).result()")
                result = interrupt(watcher, tmp_path / "watch")
        psutil.Process(sleeper.pid).resume()
        later = attach(tmp_path, cluster.address, "--read-only", seconds=1.5)
    workers = {worker.name: worker for worker in result.run.workers}
    assert result.json["verdict"] == "worker-death"
    assert "victim vanished" in result.json["findings"][0]["evidence"][0]
    assert workers["late"].start > 0 and workers["late"].tasks >= 4
    assert (
        workers["sleeper"].end == pytest.approx(result.run.job.wall_s) and workers["sleeper"].ledger.totals["other"] > 2
    )
    assert any("sleeper" in spot for spot in result.json["blind_spots"])
    assert [event.kind for event in later.run.events if event.history and event.time < 0] == ["worker-lost"]
    assert "before the watch began" in later.stdout


def test_a_cluster_with_wrong_clocks_whose_scheduler_dies_leaves_a_report(tmp_path):
    write_script(tmp_path, WRONG_CLOCKS, "site/sitecustomize.py")
    with cluster_in(tmp_path, workers=1, PYTHONPATH=str(tmp_path / "site")) as cluster:
        with attached(tmp_path / "watch", cluster.address) as watcher:
            cluster.ask(SLOW_ON_EACH + "time.sleep(4)")  # A record takes a second or two to reach diagnose.
            end(cluster.scheduler)
            result = finish(watcher, tmp_path / "watch")
    assert result.status == 0
    assert result.run.tasks and all(0 < task.start < result.run.job.wall_s for task in result.run.tasks)
    assert any("was lost" in spot for spot in result.json["blind_spots"])


def test_a_cluster_that_forbids_code_is_read_only(tmp_path):
    blocked = {"DASK_DISTRIBUTED__SCHEDULER__BLOCKED_HANDLERS": "['run_function']"}
    with cluster_in(tmp_path, workers=0, **blocked) as cluster:
        result = attach(tmp_path, cluster.address, seconds=1.2)
    assert result.run.job.mode == "attach-read-only"
    assert any("refused the probe" in spot for spot in result.json["blind_spots"])
    assert "no workers" in result.stdout


def test_read_only_tells_a_restart_and_a_retirement_from_a_death(tmp_path):
    with cluster_in(tmp_path, workers=3) as cluster, cluster.job("keep_busy(0.3)"):
        with attached(tmp_path / "watch", cluster.address, "--read-only") as watcher:
            cluster.ask(RESTART_AND_RETIRE)
            end(cluster.processes[3])
            cluster.ask("while len(client.nthreads()) > 1: time.sleep(0.05)")
            result = interrupt(watcher, tmp_path / "watch")
    lost = [event for event in result.run.events if event.kind == "worker-lost"]
    asked = {result.run.workers[event.worker].name: event.facts["expected"] for event in lost}
    assert asked == {"w0": True, "w1": True, "w2": False}
    assert "w2 vanished" in result.json["findings"][0]["evidence"][0]
