"""What can be checked of gateways and batch systems without one. tests/places has the real ones."""

import json
import os
from types import SimpleNamespace

import pytest
from distributed import Security

from diagnose.collectors.dask_cluster.target import find_target
from diagnose.collectors.probe import machine
from diagnose.collectors.probe.engines.distributed.notices import credentials
from diagnose.errors import DiagnoseError

pytestmark = pytest.mark.quick

CERTIFICATE, KEY = "-----BEGIN CERTIFICATE-----\nabc\n", "-----BEGIN PRIVATE KEY-----\nxyz\n"


def test_a_gateways_keys_in_memory_are_passed_on():
    found = credentials("gateway://localhost:8000/team.7", SimpleNamespace(tls_cert=CERTIFICATE, tls_key=KEY))
    assert found == {"tls_ca_file": CERTIFICATE, "tls_client_cert": CERTIFICATE, "tls_client_key": KEY}


def test_extra_connection_arguments_are_passed_on_as_far_as_they_are_plain_data():
    plain = {"server_hostname": "cluster-7", "headers": {"Authorization": "token"}}
    security = Security(tls_ca_file=CERTIFICATE, extra_conn_args={**plain, "resolver": object()})
    passed_on = Security(**json.loads(json.dumps(credentials("tls://localhost:8786", security))))
    assert (passed_on.extra_conn_args, passed_on.tls_ca_file) == (plain, CERTIFICATE)


@pytest.mark.parametrize(("typed", "port"), [("localhost", 8786), ("localhost:8000", 8000)])
def test_a_gateway_address_keeps_the_clusters_name(tmp_path, typed, port):
    (tmp_path / "ca.pem").touch()
    target = find_target(f"gateway://{typed}/team.7", None, {"tls_ca_file": tmp_path / "ca.pem"})
    assert (target.address, target.gateway_cluster) == (f"gateway://localhost:{port}/team.7", "team.7")


def test_a_gateway_address_needs_a_name():
    with pytest.raises(DiagnoseError, match="names no cluster"):
        find_target("gateway://localhost:8000", None, {})


@pytest.mark.parametrize(
    ("variables", "host_file", "cores"),
    [
        ({"SLURM_CPUS_ON_NODE": "6"}, "", 6),
        ({"PBS_JOBID": "1.head", "NCPUS": "6", "PBS_NODEFILE": "hosts"}, "n1.site\nn2.site\n", 6),
        ({"PBS_JOBID": "1.head", "NCPUS": "1", "PBS_NODEFILE": "hosts"}, "n1\nn1\nn1\nn2\n", 3),
        ({"PBS_JOBID": "1.head", "PBS_NUM_PPN": "6"}, "", 6),
        ({"NCPUS": "6"}, "", 64),
        ({"LSB_MCPU_HOSTS": "n10 8 n1 4 ", "LSB_DJOB_NUMPROC": "12"}, "", 4),
        ({"LSB_DJOB_NUMPROC": "12"}, "", 12),
        ({"NSLOTS": "12", "PE_HOSTFILE": "hosts"}, "n1.site 4 all.q@n1 UNDEFINED\nn2.site 8 all.q@n2 UNDEFINED\n", 4),
        ({"NSLOTS": "1"}, "", 1),
        ({"NSLOTS": "many", "LSB_MCPU_HOSTS": "n1"}, "", 64),
    ],
)
def test_the_cores_that_a_batch_system_grants_on_this_host(monkeypatch, variables, host_file, cores):
    monkeypatch.setattr(machine, "variable", lambda name: variables.get(name, ""))
    monkeypatch.setattr(machine, "read_small", lambda path: host_file if path == "hosts" else "")
    monkeypatch.setattr(machine, "host_name", lambda: "n1.cluster")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert machine.usable_cores() == (cores, "allocation" if cores < 64 else None)
