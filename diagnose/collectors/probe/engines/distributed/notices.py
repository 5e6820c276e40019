"""Tells `diagnose run` at once of the clusters that a job uses, so that it can reach the parts that have no probe."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from ...accounting.accounts import STARTUP
from ...context import Probe
from ...output.sinks import to_line
from ...output.spool_names import NOTICES, attached_mark
from .._wrappers import preceded_by

_TLS_FIELDS = {"tls_ca_file": "tls_cert", "tls_client_cert": "tls_cert", "tls_client_key": "tls_key"}
"""As a `Security` names them, and as Dask Gateway's does."""

ATTACH_S = 5.0
LAST_FETCH_S = 1.5


def hook_client(probe: Probe, client_class: Any) -> None:
    announced: set[str] = set()

    def announce(probe: Probe, client: Any) -> None:
        if client.id in announced or client.scheduler is None or not client._scheduler_identity:
            return
        announced.add(client.id)
        scheduler, address = client._scheduler_identity["id"], client.scheduler.address
        kind = None if client.id.startswith("Client-worker") else _kind_of_cluster(scheduler)
        if kind:
            tls = credentials(address, client.security)
            post_and_wait(probe, ATTACH_S, kind=kind, scheduler=scheduler, address=address, tls=tls, name=client.id)

    def take_leave(probe: Probe, client: Any) -> None:
        if client.id in announced and not client.asynchronous:
            post_and_wait(probe, LAST_FETCH_S, kind="closing", scheduler=client._scheduler_identity.get("id", ""))

    for method in ("_graph_to_futures", "scatter"):
        probe.patches.wrap(client_class, method, preceded_by(probe, "Dask notices", announce))
    probe.patches.wrap(client_class, "shutdown", preceded_by(probe, "Dask notices", take_leave))


def _kind_of_cluster(scheduler: str) -> str | None:
    """None where the scheduler is in this process and its workers are expected on this machine."""
    distributed = sys.modules["distributed"]
    if all(each.id != scheduler for each in list(distributed.Scheduler._instances)):
        return "client"
    owners = [
        each for each in list(distributed.SpecCluster._instances) if getattr(each.scheduler, "id", 0) == scheduler
    ]
    return "batch" if owners and not isinstance(owners[0], distributed.LocalCluster) else None


def hook_cluster(probe: Probe, cluster_class: Any) -> None:
    def take_leave(probe: Probe, cluster: Any) -> None:
        """Workers on other hosts take their last records with them when the cluster closes."""
        if cluster.status.name == "running" and not cluster.asynchronous:
            await_last_fetch(probe, str(getattr(cluster.scheduler, "id", "")))

    for method in ("close", "__exit__"):
        probe.patches.wrap(cluster_class, method, preceded_by(probe, "Dask notices", take_leave))


def await_last_fetch(probe: Probe, scheduler: str) -> None:
    if probe.folder and _exists(f"{probe.folder}/{attached_mark(scheduler)}"):
        post_and_wait(probe, LAST_FETCH_S, kind="closing", scheduler=scheduler)


def post(probe: Probe, **notice: Any) -> bool:
    if probe.folder is None or not probe.active:
        return False
    try:
        descriptor = os.open(f"{probe.folder}/{NOTICES}", os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, to_line(notice))
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def post_and_wait(probe: Probe, seconds: float, **notice: Any) -> None:
    """Until `diagnose` has acted on it, which it shows by making the file that the notice names."""
    name = f"done-{os.getpid()}-{time.perf_counter_ns():x}"
    if not post(probe, acknowledge=name, **notice):
        return
    folder, deadline = str(probe.folder), time.perf_counter() + seconds
    previous = probe.local.account.switch(STARTUP)
    try:
        while time.perf_counter() < deadline and _exists(folder) and not _exists(f"{folder}/{name}"):
            time.sleep(0.01)
    finally:
        probe.local.account.switch(previous)


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK)


def _absolute(path: str) -> str:
    is_absolute = path.startswith(("/", "\\")) or path[1:2] == ":"
    return path if is_absolute else f"{os.getcwd()}/{path}"


def credentials(address: str, security: Any) -> dict[str, Any]:
    """Arguments for a `Security` that lets a client in: paths of files, or their text where it is kept in memory."""
    # Hosted clusters name their scheduler to a proxy this way, or give it a token.
    extra = getattr(security, "extra_conn_args", {})
    plain = {name: value for name, value in extra.items() if _is_plain(value)}
    found: dict[str, Any] = {"extra_conn_args": plain} if plain else {}
    if not address.startswith(("tls://", "wss://", "gateway://")):
        return found
    for name, gateway_name in _TLS_FIELDS.items():
        value = str(getattr(security, name, None) or getattr(security, gateway_name, ""))
        if value:
            found[name] = value if "\n" in value else _absolute(value)
    return found


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, [*value, *value.values()]))
    return type(value) in (str, int, float, bool)
