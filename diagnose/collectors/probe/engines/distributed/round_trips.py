"""Calls on what lives elsewhere in a cluster: an actor, or a variable on the scheduler."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import SEND
from ...context import Probe
from .._wrappers import Function

_LONGEST_S = 0.05  # A longer call waits for the actor's work, or for the variable to be set.


def hook_variable(probe: Probe, module: ModuleType) -> None:
    for method in ("get", "set"):
        probe.patches.wrap(module.Variable, method, _counted(probe, "Variable"))


def hook_actor(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.ActorFuture, "result", _counted(probe, "Actor"))


def _counted(probe: Probe, kind: str) -> Function:
    def note(seconds: float) -> None:
        flow = probe.traffic.flow(probe.traffic.caller(), "proxy", None, kind)
        flow.count += 1
        flow.seconds += seconds

    def round_trip(call: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        previous = account.switch(SEND)
        began = account.since
        try:
            return call(*args, **kwargs)
        finally:
            account.switch(previous)
            if account.since - began < _LONGEST_S:
                probe.guard("proxies", note, account.since - began)

    return round_trip
