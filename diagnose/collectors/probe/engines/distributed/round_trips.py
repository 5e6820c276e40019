"""Calls on what lives elsewhere in a cluster: an actor, or a variable on the scheduler."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import SEND, WAIT
from ...context import Probe
from .._wrappers import Function

_LONGEST_S = 0.05  # A longer call waits for the variable to be set.
_LONGEST_OF_ACTOR_S = 0.015  # A longer call waits for the actor's work.


def hook_variable(probe: Probe, module: ModuleType) -> None:
    for method in ("get", "set"):
        probe.patches.wrap(module.Variable, method, _counted(probe, "Variable", _LONGEST_S))


def hook_actor(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.ActorFuture, "result", _counted(probe, "Actor", _LONGEST_OF_ACTOR_S))


def _counted(probe: Probe, kind: str, longest_s: float) -> Function:
    """The phase must be set before a call's length is known, so it goes by the call before."""
    phase = WAIT

    def note(seconds: float) -> None:
        flow = probe.traffic.flow(probe.traffic.caller(), "proxy", None, kind)
        flow.count += 1
        flow.seconds += seconds

    def round_trip(call: Function, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal phase
        account = probe.local.account
        previous = account.switch(phase)
        began = account.since
        try:
            return call(*args, **kwargs)
        finally:
            account.switch(previous)
            phase = SEND if account.since - began < longest_s else WAIT
            if phase == SEND:
                probe.guard("proxies", note, account.since - began)

    return round_trip
