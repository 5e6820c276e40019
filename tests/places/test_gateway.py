"""A real Dask Gateway, with its local backend and a password."""

import os
import subprocess
from unittest import mock

import psutil
import pytest

from tests.places import jobs
from tests.support.cluster import attach, attached, end, interrupt
from tests.support.command import wait_until

pytestmark = pytest.mark.timing

PASSWORD = "tulip-4711-staple"
SETTINGS = f"""
c.DaskGateway.address = "127.0.0.1:8001"
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.Proxy.address = "127.0.0.1:8000"
c.SimpleAuthenticator.password = "{PASSWORD}"
c.ClusterConfig.scheduler_cmd = ["{jobs.PYTHON.with_name("dask")}", "scheduler"]
c.ClusterConfig.worker_cmd = ["{jobs.PYTHON.with_name("dask")}", "worker"]
"""
CLUSTER = """
from dask_gateway import Gateway
cluster = Gateway().new_cluster()
cluster.scale(2)
client = cluster.get_client()
client.wait_for_workers(2)
print(cluster.scheduler_address, flush=True)
"""
CLOSE = "client.close()\ncluster.close()\n"


@pytest.fixture(scope="module", autouse=True)
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    settings, log = folder / "settings.py", folder / "gateway.log"
    settings.write_text(SETTINGS + f"c.LocalBackend.clusters_directory = '{folder}'\n")
    with log.open("w") as output:
        command = [jobs.PYTHON.with_name("dask-gateway-server"), "--config", settings]
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    login = {"DASK_GATEWAY__ADDRESS": "http://127.0.0.1:8000", "DASK_GATEWAY__AUTH__KWARGS__PASSWORD": PASSWORD}
    try:
        wait_until(lambda: "server started" in log.read_text(), 30)
        with mock.patch.dict(os.environ, login):
            yield
    finally:
        end(server)


def has_secret(text):
    return PASSWORD in text or "PRIVATE KEY" in text


def test_run_finds_a_hotspot_and_keeps_no_secret(tmp_path):
    result = jobs.run(tmp_path, CLUSTER, jobs.HOTSPOT, CLOSE, env={"JOB_S": "9"})
    assert jobs.blames_the_hotspot(result), result.stderr
    assert len(result.json["workers"]) == 2
    assert not has_secret(repr(result.run) + result.stderr)


def test_attach_finds_a_hotspot_and_keeps_no_secret(tmp_path):
    with jobs.running(tmp_path, CLUSTER, jobs.HOTSPOT) as address:
        assert address.startswith("gateway://")
        result = attach(tmp_path, address, seconds=4)
        with attached(tmp_path / "again", address) as watch:
            commands = [process.cmdline() for process in psutil.Process().children(recursive=True)]
            interrupt(watch, tmp_path / "again")
    assert result.json["verdict"] == "single-worker-hotspot", result.stderr
    assert not has_secret(repr(result.run) + result.stderr + repr(commands))


def test_a_cluster_that_the_gateway_lacks_is_a_short_error(tmp_path):
    result = attach(tmp_path, "gateway://127.0.0.1:8000/nothing")
    assert result.status == 125
    assert "Check the name" in " ".join(result.stderr.split()) and "Traceback" not in result.stderr
