"""The steps inside a fused Dask task. Fusing gives the task a new key each time, but its steps keep theirs."""

from __future__ import annotations

from time import perf_counter
from types import ModuleType
from typing import Any

from ...context import Probe
from .._wrappers import Function
from .keys import checksum

SHORTEST_STEP_S = 0.0005
MAX_STEPS = 16


def hook_fused_tasks(probe: Probe, module: ModuleType) -> None:
    def execute_graph(execute: Function, graph: Any, cache: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if cache is None and account.task is not None and account.key is not None:
            cache = _TimingCache(account.key.steps, account.chunk)
        return execute(graph, cache, *args, **kwargs)

    if module.execute_graph.__code__.co_varnames[1:2] == ("cache",):
        probe.patches.wrap(module, "execute_graph", execute_graph)


class _TimingCache(dict):  # type: ignore[type-arg]
    """Dask stores each step's result as it ends, which times the step."""

    def __init__(self, steps: list[tuple[int, float]], chunk: str) -> None:
        self._steps, self._chunk = steps, chunk
        self._since, self._known = perf_counter(), len(steps)

    def __bool__(self) -> bool:
        return True  # Dask would swap an empty cache for one of its own.

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        now, steps = perf_counter(), self._steps
        # A step that is a fused task itself has noted its own.
        if now - self._since > SHORTEST_STEP_S and self._known == len(steps) < MAX_STEPS:
            steps.append((checksum(key + self._chunk if type(key) is str else key), round(now - self._since, 5)))
        self._since, self._known = now, len(steps)
