"""Gives one queue or pipe a `dumps` of ours, while the standard library's own code still does the sending."""

from __future__ import annotations

import sys
from typing import Any

from ...context import Probe
from .._wrappers import Function

_NAME = "_ForkingPickler"
_Namespace: Any = type(sys.implementation)


def is_standard(sender: Any) -> bool:
    """Whether a bound `put` or `send`, and its pickler, are still the standard library's."""
    module = getattr(sender, "__globals__", {})
    if module.get("__name__") not in ("multiprocessing.connection", "multiprocessing.queues"):
        return False
    pickling = getattr(module[_NAME].dumps, "__globals__", {})
    return bool(pickling.get("__name__") == "multiprocessing.reduction")


def with_dumps(sender: Any, dumps: Function) -> Function:
    """The same code in a copy of its module. It makes no reference cycle, which would keep the pipe open."""
    module = {**sender.__globals__, _NAME: _Namespace(dumps=dumps)}
    copy: Function = type(sender.__func__)(sender.__code__, module).__get__(sender.__self__)
    return copy


class Pickler:
    """What a sender pickles with: `plain` skips our hooks, and `full` goes through them."""

    def __init__(self, probe: Probe, sender: Any) -> None:
        self._probe, self._module = probe, sender.__globals__
        self._standard = self._module[_NAME].dumps
        self.plain = probe.patches.unhooked(self._standard)

    def full(self, message: Any) -> Any:
        dumps = self._module[_NAME].dumps
        data = dumps(message)
        if dumps != self._standard:  # The job has put in its own since, which a streak would skip.
            self._probe.local.account.streak = 0
        return data
