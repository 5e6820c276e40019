"""dask-jobqueue, `sbatch` and `srun` on a real SLURM."""

import json
import shlex
import subprocess

import pytest

from tests.places import jobs
from tests.places.slurm import ask, await_empty_queue, sbatch, slurm_in
from tests.support.cluster import attach
from tests.support.command import DIAGNOSE, RECORDING, REPORT, diagnose, run_script, write_script

pytestmark = pytest.mark.timing

CLUSTER = """
from dask_jobqueue import SLURMCluster
cluster = SLURMCluster(  # cluster
    cores=1, memory="1GB", walltime="00:05:00", interface="lo", job_extra_directives={directives!r},
    scheduler_options={{"dashboard_address": "127.0.0.1:0"}},
)
cluster.scale(2)
client = Client(cluster)
print(cluster.scheduler_address, flush=True)
"""
AWAIT = "client.wait_for_workers(2)\n"
CLOSE = "client.close()\ncluster.close()\n"
POOL = """
    import sys, time
    from multiprocessing import Pool

    def burn(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(range(2000))

    if __name__ == "__main__":
        with Pool(int(sys.argv[1])) as pool:
            pool.map(burn, [0.1] * int(sys.argv[2]), chunksize=1)
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_in(tmp_path_factory.mktemp("slurm")):
        yield


@pytest.fixture(autouse=True)
def empty_queue(slurm):
    yield
    ask("scancel", "--partition=main")
    await_empty_queue()


def cluster(*directives):
    return CLUSTER.format(directives=list(directives))


def alarms(result):
    return [finding["id"] for finding in result.json["findings"] if finding["severity"] != "note"]


@pytest.mark.parametrize("export", ["ALL", "SLURM_CONF"])
def test_run_finds_a_hotspot_whether_or_not_the_workers_get_our_environment(tmp_path, export):
    result = jobs.run(tmp_path, cluster(f"--export={export}"), AWAIT, jobs.HOTSPOT, CLOSE, env={"JOB_S": "11"})
    assert jobs.blames_the_hotspot(result), result.stderr
    assert (len(result.json["workers"]), result.json["job"]["cores"]) == (2, 2)
    assert "worker-death" not in alarms(result)


def test_attach_finds_a_hotspot(tmp_path):
    with jobs.running(tmp_path, cluster(), AWAIT, jobs.HOTSPOT) as address:
        result = attach(tmp_path, address, seconds=4)
    assert alarms(result) == ["single-worker-hotspot"], result.stderr


@pytest.mark.parametrize(
    "waiting",
    [AWAIT, "", "while len(client.nthreads()) < 2: time.sleep(0.5)\n"],
    ids=["awaited", "submitted", "polled"],
)
def test_time_in_the_queue_is_its_own_cause(tmp_path, waiting):
    result = jobs.run(tmp_path, cluster("--begin=now+6"), waiting, jobs.HEALTHY, CLOSE)
    assert alarms(result) == ["batch-queue-wait"], result.stderr
    finding = result.json["findings"][0]
    assert finding["location"]["line"] == jobs.line_of(result, "cluster")
    assert "`walltime=00:05:00`" in finding["advice"] and "squeue" in finding["advice"]


def test_workers_that_never_leave_the_queue_are_no_hang(tmp_path):
    source = jobs.source_of(cluster("--hold"), jobs.HEALTHY)
    result = run_script(tmp_path, source, options=["--python", jobs.PYTHON, "--timeout", 9])
    assert (result.status, alarms(result)) == (124, ["batch-queue-wait"]), result.stderr


def test_attach_sees_the_queue_too(tmp_path):
    with jobs.running(tmp_path, cluster("--hold"), jobs.HEALTHY) as address:
        result = attach(tmp_path, address, seconds=6)
    assert alarms(result) == ["batch-queue-wait"], result.stderr


def test_srun_grants_the_cores(tmp_path):
    write_script(tmp_path, POOL)
    command = ["srun", "--cpus-per-task=1", *DIAGNOSE, "run", "--json", REPORT, "job.py", "1", "20"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60)
    report = json.loads((tmp_path / REPORT).read_text())
    assert (report["verdict"], report["job"]["cores"]) == ("healthy", 1)


def test_a_job_that_reaches_its_time_limit_leaves_a_recording_that_says_so(tmp_path):
    """A batch script dies of SLURM's signal, and all else is then killed. A step has time to report."""
    command = shlex.join([*DIAGNOSE, "run", "-o", RECORDING, "job.py"])
    scripts = {tmp_path / "script": f"{command}; echo done", tmp_path / "step": f"srun {command}"}
    for folder, script in scripts.items():
        write_script(folder, "import time\nfrom multiprocessing import Pool\nPool(2).map(time.sleep, [0.5] * 800, 1)")
        sbatch(folder, script, "--time=1")
    await_empty_queue(150)
    for folder in scripts:
        assert "DUE TO TIME LIMIT" in (folder / "slurm.out").read_text()
        result = diagnose(folder, "report", RECORDING, "--json", REPORT)
        assert "reached its time limit of 60.0 s in SLURM" in " ".join(result.stdout.split())
        assert result.json["job"]["wall_s"] > 55
        assert len(result.json["workers"]) == 2
