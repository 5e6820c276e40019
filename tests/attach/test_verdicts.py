"""What `attach` says of a cluster, with the probe and without."""

import pytest

from tests.support.cluster import HEALTHY, HOTSPOT, STARVED, attach, attached, interrupt
from tests.support.command import finish, started

MODES = [(), ("--read-only",)]


def in_both_modes(tmp_path, cluster, seconds=4):
    """Two people at once."""
    folders = [tmp_path / "probe", tmp_path / "read-only"]
    for folder in folders:
        folder.mkdir()
    options = [cluster.address, "--duration", seconds, "--json", "report.json", "-o", "run.diagnose"]
    with started(folders[0], "attach", *options) as first, started(folders[1], "attach", *options, *MODES[1]) as second:
        results = finish(first, folders[0]), finish(second, folders[1])
    assert [result.status for result in results] == [0, 0], [result.stderr for result in results]
    return results


def test_a_hotspot_is_named_with_its_reason(tmp_path, cluster):
    with cluster.job(HOTSPOT) as job:
        probed, read_only = in_both_modes(tmp_path, cluster)
        assert job.poll() is None
    assert probed.json["verdict"] == read_only.json["verdict"] == "single-worker-hotspot"
    assert "pinned" in " ".join(probed.json["findings"][0]["evidence"])
    for worker in (*probed.json["workers"], *read_only.json["workers"]):
        assert sum(filter(None, worker["time_s"].values())) == pytest.approx(worker["lifetime_s"], rel=0.01)
    assert all(worker["tasks"] is None and worker["time_s"]["gil_wait"] is None for worker in read_only.json["workers"])
    assert all(worker["peak_rss_bytes"] > 1e7 for worker in probed.json["workers"])
    assert cluster.traces() == "[]"


@pytest.mark.light
def test_a_starved_cluster_is_called_so_and_the_client_unseen(tmp_path, cluster):
    with cluster.job(STARVED):
        results = in_both_modes(tmp_path, cluster)
    for result in results:
        assert result.json["verdict"] == "starvation"
        assert any("the script that submits" in spot for spot in result.json["blind_spots"])


def test_a_busy_cluster_gets_no_alarm(tmp_path, cluster):
    with cluster.job(HEALTHY):
        probed, read_only = in_both_modes(tmp_path, cluster)
    assert probed.json["verdict"] == "healthy"
    # Where other programs take the cores, heartbeats cannot tell that from tasks that wait.
    is_crowded = read_only.json["efficiency"] < 0.7
    assert read_only.json["verdict"] == "healthy" or (is_crowded and read_only.json["verdict"] == "inconclusive")


@pytest.mark.light
def test_an_idle_cluster_is_called_idle(tmp_path, cluster):
    for result in in_both_modes(tmp_path, cluster, seconds=1.5):
        assert result.json["verdict"] == "inconclusive"
        assert "The cluster is idle" in result.stdout


def test_a_task_that_was_running_already_counts_for_its_worker(tmp_path, cluster):
    source = """
        from distributed import Event
        def long_one():
            Event("begun").set()
            while not Event("over").is_set():
                burn(0.3)
        future = client.submit(long_one, workers=["w1"])
        Event("begun").wait()
        print("running", flush=True)
        future.result()
    """
    with cluster.job(source):
        result = attach(tmp_path, "--scheduler-file", cluster.file, seconds=2)
        cluster.ask("from distributed import Event; Event('over').set(); time.sleep(1)")
    busy = next(worker for worker in result.json["workers"] if worker["name"] == "w1")
    assert busy["time_s"]["queue_wait"] < 0.3 * busy["lifetime_s"]
    assert [(result.run.groups[task.group].name, task.finished) for task in result.run.tasks] == [("long_one", False)]


@pytest.mark.jobs
def test_two_probing_watchers_each_count_from_their_own_start(tmp_path, cluster):
    work = "client.gather([client.submit(burn, {seconds}, pure=False) for _ in range({tasks})])"
    with attached(tmp_path / "first", cluster.address) as first:
        cluster.ask(work.format(tasks=8, seconds=0.05))
        with attached(tmp_path / "second", cluster.address) as second:
            cluster.ask(work.format(tasks=6, seconds=0.05))
            early = interrupt(first, tmp_path / "first")
            cluster.ask(work.format(tasks=4, seconds=0.7))  # Longer than any pause between two samples.
            late = interrupt(second, tmp_path / "second")
    assert [(group.name, group.count) for group in early.run.groups] == [("burn", 14)]
    assert [(group.name, group.count) for group in late.run.groups] == [("burn", 10)]
    assert {worker.name for worker in late.run.workers} == {"w0", "w1"}
    stacks = [late.run.stacks[sample.stack] for worker in late.run.workers for sample in worker.samples]
    assert "burn" in {late.run.frames[stack[-1]].function for stack in stacks if stack}
    assert cluster.traces() == "[]"
