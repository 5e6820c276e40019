"""What a cluster tells of the time before the watch."""

import pytest

from diagnose.collectors.dask_cluster.heartbeats import HeartbeatTotals
from diagnose.collectors.probe.engines.distributed.departures import events_in
from tests.support.cluster import attach, cluster_in

# 30 tasks are forgotten, 6 are released, 1 is held and 1 has failed.
EARLIER_WORK = """
from distributed import wait
client.gather(client.map(abs, range(30)))
total = client.submit(sum, client.map(float, range(6)))
failed = client.submit(int, "x")
wait([total, failed])
while sum(map(len, client.has_what().values())) > 1:
    time.sleep(0.02)
print("idle", flush=True)
time.sleep(600)
"""


def test_held_results_are_not_called_finished_tasks(tmp_path):
    with cluster_in(tmp_path, workers=1) as cluster, cluster.job(EARLIER_WORK):
        result = attach(tmp_path, cluster.address, "--read-only", seconds=1.2)
    assert "finished task" not in " ".join(result.stdout.split())
    assert any(spot.endswith("still held 1 result and 1 failed task.") for spot in result.json["blind_spots"])


@pytest.mark.quick
@pytest.mark.parametrize(("executing", "first"), [(0, {}), (1, {"load": 0.25})])
def test_a_first_heartbeat_brings_no_tasks_of_a_job_that_ended_before_the_watch(executing, first):
    digests = {("execute", "load", "thread-cpu", "seconds"): 0.25}
    metrics = {"task_counts": {"executing": executing}, "digests_total_since_heartbeat": digests}
    worker = {"nthreads": 1, "last_seen": 1.0, "metrics": metrics}
    totals = HeartbeatTotals("tcp://127.0.0.1:1", worker, start=0.0)
    assert totals.read_beat(worker).task_s == first
    assert totals.read_beat(worker).task_s == {"load": 0.25}


@pytest.mark.quick
def test_a_worker_that_is_scaled_away_was_asked_to_leave_and_a_signalled_one_was_not():
    def was_asked(reason):
        (event,) = events_in("tcp://127.0.0.1:1", {"action": "closing-worker", "reason": reason})
        return event["asked"]

    assert was_asked("nanny-close") and not was_asked("signal-15")
