"""Large tasks as they reach a worker. A graph holds a value once, but each task that uses it gets a copy."""

from __future__ import annotations

from typing import Any

from ...accounting.traffic import LARGE_BYTES, MAX_ENTRIES, NOWHERE
from ...context import Probe
from ...inspection.sizes import estimate
from ...wire import DELIVERED
from ..dask.keys import group_of

_LIGHT = 0.1  # Of the heaviest task in its message.


class Deliveries:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._weights: dict[str, int] = {}

    def note(self, batch: Any, size: int, seconds: float) -> None:
        tasks = [each for each in batch if type(each) is dict and each.get("op") == "compute-task"]
        if not tasks or size < LARGE_BYTES * len(tasks):
            return
        named = [(group_of(each["key"]), each["run_spec"]) for each in tasks]
        weights = [self._weight(group, task) for group, task in named]
        least = _LIGHT * max(weights)
        heavy = [pair for pair, weight in zip(named, weights, strict=True) if weight >= least]
        for group, task in heavy:
            self._probe.traffic.sent(NOWHERE, DELIVERED, group, task, size // len(heavy), seconds / len(heavy))

    def _weight(self, group: str, task: object) -> int:
        """Only a whole message has a size, so the first task of each kind tells which ones fill it."""
        if len(self._weights) > MAX_ENTRIES:
            self._weights.clear()
        if group not in self._weights:
            self._weights[group] = estimate(task, with_globals=True)
        return self._weights[group]
