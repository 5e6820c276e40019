"""What was seen of one process's memory and of its garbage collector."""

from typing import Annotated

from msgspec import Meta, Struct

from diagnose.recording.place import Place
from diagnose.recording.series import OverTime, Series

STORED_RESULTS = "stored_results"
"""The name of the holder that is an engine's own store of results, in a worker."""

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0, le=1e18)]


class GcLine(Struct, omit_defaults=True):
    """A sample of where collections were set off. Its seconds are an estimate."""

    place: Place | None
    """None where none of the user's code was running."""
    explicit: bool
    seconds: Seconds


class Gc(Struct, omit_defaults=True):
    """Exact totals of Python's garbage collector. `explicit` is the part that `gc.collect()` asked for."""

    count: Count = 0
    seconds: Seconds = 0.0
    cpu_s: Seconds = 0.0
    explicit_count: Count = 0
    explicit_cpu_s: Seconds = 0.0
    freed: Count = 0
    """Objects in reference cycles."""
    lines: list[GcLine] = []
    threshold: Count = 0
    """New objects that set off a collection, at the last one. The probe itself may have added 5,000."""
    is_partial: bool = False
    """The job took the timer out of `gc.callbacks`, so later collections are missing."""
    over_time: OverTime = {}


class Holder(Struct, omit_defaults=True):
    """A variable, and an estimate of what it kept alive at one time."""

    time: float
    file: str
    """Empty for an attribute of an engine's worker."""
    function: str
    """Empty for a global."""
    name: str
    kind: str
    item_kind: str
    length: Count
    """Of the container in it that holds most."""
    size: Count
    in_objects: Count = 0
    """The bytes in small Python objects, as opposed to arrays and long strings."""
    behind_views: Count = 0
    """The bytes of arrays that are only kept because a view shows a part of them."""


class Memory(Struct, omit_defaults=True):
    levels: dict[str, Series] = {}
    """Parts of the resident memory. `anonymous` belongs neither to a file nor to shared memory. `shared` is also
    another process's (RSS less USS), and `others_share` is the part of that which is charged to them (RSS less PSS)."""
    inherited_bytes: Count = 0
    """The anonymous memory that it began with, if it was forked."""
    task_peaks: dict[str, Count] = {}
    """By task name, the highest resident memory in a sample that found such a task running."""
    holders: list[Holder] = []
    """In order of time."""
