"""`diagnose run` on a script whose workers have no probe of their own."""

import pytest

from tests.support.cluster import PRELUDE, PYTHON
from tests.support.command import run_script

pytestmark = pytest.mark.light

PINNED = PRELUDE + "print(sum(client.gather(client.map(burn, [0.25] * 16, pure=False, workers=['w0']))))\n"
NEIGHBOUR = """
print("running", flush=True)
while True:
    client.submit(time.sleep, 0.01, pure=False, workers=["w1"]).result()
    time.sleep(0.3)
"""
BATCH_JOBS = """
import time
from dask_jobqueue.local import LocalCluster
from distributed import Client

def nap(number):
    time.sleep(0.2)
    return number

if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # As on another host, the workers do not find diagnose's folder.
    prologue = ["env -u PYTHONPATH"]
    with LocalCluster(cores=1, memory="1GB", job_script_prologue=prologue, scheduler_options=options) as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="200ms", target_duration="500ms")
        with Client(cluster) as client:
            print(sum(client.gather(client.map(nap, range(24)))))
"""


def test_a_shared_remote_cluster_is_probed_from_the_first_task(tmp_path, cluster):
    with cluster.job(NEIGHBOUR):
        result = run_script(tmp_path, PINNED, cluster.address, options=["--python", PYTHON])
    assert (result.status, result.stdout) == (0, "4.0\n")
    groups = {group.name: group for group in result.run.groups}
    assert (groups["burn"].count, groups["burn"].foreign, groups["sleep"].foreign) == (16, False, True)
    assert result.json["verdict"] == "single-worker-hotspot"
    assert result.json["findings"][0]["location"]["line"] == len(PINNED.strip().splitlines())
    assert cluster.traces() == "[]"


def test_read_only_puts_nothing_on_the_cluster(tmp_path, cluster):
    before = cluster.log().count("out-of-band")
    result = run_script(tmp_path, PINNED, cluster.address, options=["--python", PYTHON, "--read-only"])
    assert result.json["verdict"] == "single-worker-hotspot"
    assert cluster.log().count("out-of-band") == before


def test_the_late_workers_of_a_batch_system_are_followed(tmp_path):
    pytest.importorskip("dask_jobqueue")
    result = run_script(tmp_path, BATCH_JOBS)
    assert (result.status, result.stdout.splitlines()[-1]) == (0, "276")
    # A worker's very first task may end before the probe is there.
    assert 20 <= sum(worker["tasks"] for worker in result.json["workers"]) <= 24
    assert not [gap for gap in result.run.gaps if gap.kind.startswith(("scheduler", "cluster", "fault", "probe-"))]
    assert "worker-death" not in [finding["id"] for finding in result.json["findings"]]
