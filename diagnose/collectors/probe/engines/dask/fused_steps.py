"""The steps inside a fused Dask task. Fusing gives the task a new key each time, but its steps keep theirs."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import Account
from ...context import Probe
from .._wrappers import Function
from .keys import note_step


def hook_fused_tasks(probe: Probe, module: ModuleType) -> None:
    def execute_graph(execute: Function, graph: Any, cache: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if cache is None and type(graph) is dict and account.task is not None and account.key is not None:
            cache = _TimingCache(probe, account, graph)
        return execute(graph, cache, *args, **kwargs)

    if module.execute_graph.__code__.co_varnames[1:2] == ("cache",):
        probe.patches.wrap(module, "execute_graph", execute_graph)


class _TimingCache(dict):  # type: ignore[type-arg]
    """Dask stores each step's result as it ends, which times the step."""

    def __init__(self, probe: Probe, account: Account, graph: dict[Any, Any]) -> None:
        self._probe, self._account = probe, account
        # The task's inputs are put into its graph as nodes that have another key.
        self._inputs = {key for key, node in graph.items() if getattr(node, "key", None) != key}

    def __bool__(self) -> bool:
        return True  # Dask would swap an empty cache for one of its own.

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        if key not in self._inputs:
            self._probe.guard("Dask tasks", note_step, self._account, key, value)
