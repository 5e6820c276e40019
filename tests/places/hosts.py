"""A cluster on three hosts, each with a network, a name, a clock and a temporary folder of its own.

    here ---- head ---- node1, node2

`head` forwards nothing, so only its scheduler reaches the workers.
"""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.places.jobs import PLACES, PYTHON
from tests.support.cluster import PRELUDE, TRACES, end
from tests.support.command import wait_until

SCHEDULER = "tcp://10.18.0.2:8786"
NODES = {"node1": "10.18.1.11", "node2": "10.18.1.12"}
_HEAD_FROM_NODES = "10.18.1.1"
_CLOCKS = {"head": 90, "node1": -3600, "node2": 7}
_WRONG_CLOCK = PLACES / "wrong_clock.so"
_ENTER = 'hostname "$0" && mount -t tmpfs none /run && TMPDIR=/run exec "$@"'


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def _plug(host: str, interface: str, address: str) -> None:
    ip(f"-n {host} address add {address}/24 dev {interface}")
    ip(f"-n {host} link set {interface} up")
    ip(f"-n {host} link set lo up")


def _on(host: str, *command: object) -> list[str]:
    clock = ["env", f"LD_PRELOAD={_WRONG_CLOCK}", f"CLOCK_SHIFT_S={_CLOCKS[host]}"]
    return ["ip", "netns", "exec", host, "unshare", "--uts", "sh", "-c", _ENTER, host, *clock, *map(str, command)]


class Hosts:
    def __init__(self, folder: Path) -> None:
        self._log = folder / "cluster.log"
        self._processes: list[subprocess.Popen] = []

    def connect(self) -> None:
        ip("netns add head")
        ip("link add uplink type veth peer name outside netns head")
        ip("address add 10.18.0.1/24 dev uplink")
        ip("link set uplink up")
        _plug("head", "outside", "10.18.0.2")
        ip("-n head link add switch type bridge")
        _plug("head", "switch", _HEAD_FROM_NODES)
        for node, address in NODES.items():
            ip(f"netns add {node}")
            ip(f"-n head link add {node} type veth peer name eth0 netns {node}")
            ip(f"-n head link set {node} master switch up")
            _plug(node, "eth0", address)

    def start_cluster(self) -> None:
        self._start(_on("head", PYTHON.with_name("dask"), "scheduler", "--no-dashboard"))
        for node in NODES:
            self._start(self.worker_command(node, node))
        wait_until(lambda: self._log.read_text().count("Registered to") == len(NODES))

    @staticmethod
    def worker_command(node: str, name: str) -> list[str]:
        layout = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--name", name, "--host", NODES[node]]
        return _on(node, PYTHON.with_name("dask"), "worker", f"tcp://{_HEAD_FROM_NODES}:8786", *layout)

    def traces(self) -> str:
        """What of diagnose's is in the scheduler and the workers, as a list's text. Asked from `head`."""
        command = _on("head", PYTHON, "-c", PRELUDE + TRACES, SCHEDULER)
        return subprocess.check_output(command, cwd="/", text=True, timeout=60).strip()

    @contextlib.contextmanager
    def slowed(self, node: str, rate: str) -> Iterator[None]:
        """What the node sends."""
        ip(f"netns exec {node} tc qdisc add dev eth0 root tbf rate {rate} burst 64k latency 50ms")
        try:
            yield
        finally:
            ip(f"netns exec {node} tc qdisc del dev eth0 root")

    @contextlib.contextmanager
    def cut(self, interface: str) -> Iterator[None]:
        """At `head`: `outside`, or a node's name."""
        ip(f"-n head link set {interface} down")
        try:
            yield
        finally:
            ip(f"-n head link set {interface} up")

    def close(self) -> None:
        for process in self._processes:
            end(process)
        ip("link delete uplink")
        for host in _CLOCKS:
            ip(f"netns delete {host}")

    def _start(self, command: list[str]) -> None:
        with self._log.open("a") as log:
            self._processes.append(subprocess.Popen(command, cwd="/", stdout=log, stderr=log))
