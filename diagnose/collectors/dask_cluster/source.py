"""What the two ways of watching a cluster have in common."""

from collections.abc import Callable
from typing import Literal, Protocol

from diagnose.collectors.dask_cluster.connection import Connection

Wanted = Literal["news", "all", "last"]
"""What has arrived anyway; also what the workers still hold; the same, and then to leave."""
Delivery = Callable[[], None]
"""Adds what was fetched to the assembler, which belongs to the thread that polls."""


class Source(Protocol):
    every_s: float
    clock_offset: float
    is_complete: bool
    """Every worker has been heard."""

    async def begin(self, connection: Connection) -> None: ...

    async def fetch(self, connection: Connection, wanted: Wanted) -> Delivery: ...
