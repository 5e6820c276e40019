"""The parts of a window that tell of memory and the garbage collector."""

from __future__ import annotations

from typing import Annotated

from ..loop_records import Line
from ..structs import Meta, Struct

Bytes = Annotated[int, Meta(ge=0, le=10**16)]
Count = Annotated[int, Meta(ge=0, le=10**15)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Collections(Struct, array_like=True):
    count: Count = 0
    seconds: Seconds = 0.0
    cpu_s: Seconds = 0.0


class GcWindow(Struct):
    automatic: Collections | None = None
    explicit: Collections | None = None
    freed: Count = 0
    """Objects that only the collector could free."""
    lines: list[tuple[Line | None, bool, Seconds]] = []
    """Where collections were set off, whether by `gc.collect()`, and their time."""
    threshold: Count = 0
    unhooked: bool = False
    """The job has taken the timer out of `gc.callbacks`."""


class Holding(Struct, array_like=True):
    """What one variable keeps alive. The fields are those of the recording's `Holder`."""

    file: str
    function: str
    name: str
    kind: str
    item_kind: str
    length: Count
    size: Bytes
    in_objects: Bytes
    behind_views: Bytes


class MemoryWindow(Struct):
    resident: Bytes = 0
    anonymous: Bytes = 0
    """Both are means over the window."""
    inherited: Bytes = 0
    task_peaks: dict[str, Bytes] = {}
    holdings: list[Holding] = []
