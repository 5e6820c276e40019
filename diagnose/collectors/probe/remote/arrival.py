"""On the scheduler: loads the probe piece by piece, since compiling it at once would stall the scheduler."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from typing import Any

_PATIENCE_S = 15.0
# Each takes a few hundredths of a second, once those before it are loaded.
_PIECES = (
    "wire hooking.patches inspection.snapshot context loops.variables loops.reader sampling.sampler memory.holders "
    "memory.watcher serialization.watcher solvers core engines.dask engines.multiprocessing engines.distributed"
).split()


def arrive(orders: dict[str, Any], load: Callable[[str], Any], withdraw: Callable[[], None]) -> None:
    """The work is done in the first request, which may wait where `run_function` cannot."""
    schedulers = list(sys.modules["distributed.scheduler"].Scheduler._instances)
    scheduler = next(each for each in schedulers if each.id == orders["scheduler"])

    def leave() -> None:
        scheduler.handlers.pop(orders["op"], None)
        withdraw()

    async def answer_first(**request: Any) -> Any:
        unasked.cancel()
        try:
            for name in _PIECES:
                load(name)
                await asyncio.sleep(0.001)
            relay = load("remote.relay").Relay(scheduler, orders)
        except BaseException:
            leave()
            raise
        return await relay.answer(**request)

    unasked = asyncio.get_running_loop().call_later(_PATIENCE_S, leave)
    scheduler.handlers[orders["op"]] = answer_first
