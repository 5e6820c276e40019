"""The scheduler, two worker hosts and diagnose, each in a network namespace, with clocks that differ."""

import contextlib
import time

import pytest

from tests.places import jobs
from tests.places.hosts import NODES, SCHEDULER, Hosts
from tests.support.cluster import attach, attached, interrupt

pytestmark = pytest.mark.timing

CONNECT = f"client = Client('{SCHEDULER}')\n"
CROSSING = """
def make(seed):
    burn(0.05)
    return os.urandom(2_000_000)

def use(data):
    return burn(0.05)

for _ in until_done(5):
    made = client.map(make, range(6), pure=False, workers=["node1"])
    client.gather(client.map(use, made, workers=["node2"]))
"""


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with contextlib.closing(Hosts(tmp_path_factory.mktemp("hosts"))) as started:
        started.connect()
        started.start_cluster()
        yield started


def diagnosed(how, folder, job):
    if how == "run":
        return jobs.run(folder, CONNECT, job)
    with jobs.running(folder, CONNECT, job):
        return attach(folder, SCHEDULER, seconds=5)


@pytest.mark.parametrize("how", ["run", "attach"])
def test_a_healthy_job_is_healthy(hosts, tmp_path, how):
    result = diagnosed(how, tmp_path, jobs.HEALTHY)
    report = result.json
    assert report["verdict"] == "healthy", result.stderr
    assert {worker["host"] for worker in report["workers"]} == set(NODES)
    # With a clock taken at its word, a worker's time would lie outside the run.
    assert all(2.5 < worker["time_s"]["compute"] < report["job"]["wall_s"] for worker in report["workers"])
    assert hosts.traces() == "[]"


@pytest.mark.parametrize("how", ["run", "attach"])
def test_a_hotspot_is_found(hosts, tmp_path, how):
    result = diagnosed(how, tmp_path, jobs.HOTSPOT)
    assert result.json["verdict"] == "single-worker-hotspot", result.stderr
    assert how == "attach" or jobs.blames_the_hotspot(result)


@pytest.mark.parametrize("how", ["run", "attach"])
def test_a_slow_link_is_named(hosts, tmp_path, how):
    with hosts.slowed("node1", "32mbit"):
        result = diagnosed(how, tmp_path, CROSSING)
    assert result.json["verdict"] == "communication-overhead", result.stderr
    assert "from node1 to node2" in " ".join(result.json["findings"][0]["evidence"])


def test_a_watch_outlasts_a_link_that_is_cut_and_restored(hosts, tmp_path):
    with jobs.running(tmp_path, CONNECT, jobs.HEALTHY), attached(tmp_path, SCHEDULER) as watch:
        time.sleep(2)
        with hosts.cut("node2"):
            time.sleep(4)
        time.sleep(6)
        result = interrupt(watch, tmp_path)
    report = result.json
    assert result.status == 0
    assert [worker["lifetime_s"] for worker in report["workers"]] == pytest.approx([report["job"]["wall_s"]] * 2, abs=1)
    assert "worker-death" not in [finding["id"] for finding in report["findings"]]


def test_nothing_is_left_30_s_after_diagnose_is_cut_off(hosts, tmp_path):
    with attached(tmp_path, SCHEDULER) as watch:
        assert hosts.traces() != "[]"
        time.sleep(3)  # Until the first reports are fetched.
        with hosts.cut("outside"):
            time.sleep(25)
            assert hosts.traces() == "[]"
            result = interrupt(watch, tmp_path)
    assert len(result.json["workers"]) == 2
    assert any("scheduler" in spot for spot in result.json["blind_spots"])


def test_workers_that_come_and_go_under_adaptive_scaling_are_followed(hosts, tmp_path):
    scaling = f"""
        import subprocess
        from distributed.core import Status
        from distributed.deploy import Adaptive, Cluster

        class Node(Cluster):
            def __init__(self):
                super().__init__(asynchronous=True, loop=client.loop)
                self.scheduler_comm, self.started = client.scheduler, {{}}
                self.status = Status.running

            plan = requested = property(lambda self: {{"node1", "node2", *self.started}})
            observed = property(lambda self: self.plan)

            async def scale(self, count):
                command = {hosts.worker_command("node2", "extra")!r}
                self.started["extra"] = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

            async def scale_down(self, names):
                self.started.clear()

        class SparingTheNodes(Adaptive):
            async def workers_to_close(self, target):
                return ["extra"]

        async def adapt():
            return SparingTheNodes(Node(), minimum=2, maximum=3, interval="0.2s", target_duration="0.5s")

        adaptive = client.sync(adapt)
        client.gather(client.map(time.sleep, [0.2] * 100, pure=False))
        for _ in until_done(20):
            if len(client.nthreads()) == 2:
                break
            time.sleep(0.1)
        time.sleep(1)
        """
    result = jobs.run(tmp_path, CONNECT, scaling)
    report = result.json
    assert len(report["workers"]) == 3, result.stderr
    assert sum(worker["tasks"] for worker in report["workers"]) >= 95
    assert "worker-death" not in [finding["id"] for finding in report["findings"]]
