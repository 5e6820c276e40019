"""Dask Gateway. Its clusters are `distributed`'s, but another class ends them."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..context import Probe
from ._wrappers import preceded_by
from .distributed import notices


def hook_client(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.GatewayCluster, "close", preceded_by(probe, "Dask notices", _take_leave))


def _take_leave(probe: Probe, cluster: Any) -> None:
    if cluster.status == "running" and not cluster.asynchronous:
        notices.await_last_fetch(probe, str(cluster.scheduler_info.get("id", "")))


HOOKS = {"dask_gateway.client": hook_client}
