"""The records of the probe's watchers: of loops, solvers, serialization and slow lines."""

from __future__ import annotations

from typing import Annotated, Literal

from .structs import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=1e12)]
NotFinite = Literal["nan", "inf", "-inf"]
Number = float | NotFinite | None
Line = tuple[str, Count, str, bool]
"""File, line, function, and whether the code is the user's."""


class Array(Struct, array_like=True, tag="array"):
    checksum: int
    level: float | NotFinite
    subnormal: float
    dtype: str
    shape: str
    whole: bool
    length: Count | None = None
    """This and the rest are given for a list of numbers."""
    first: Number = None
    last_but_one: Number = None
    last: Number = None


Summary = int | float | NotFinite | Array | None


class Addresses(Struct, array_like=True):
    """In the process's memory."""

    thread: Count
    """The state of one thread, which links to the others."""
    native_id: Count
    """The system's id of that thread."""
    interpreter: Count
    code_type: Count
    stdlib: str
    """The folder of its standard library."""
    gil: int | None = None


class Container(Struct, array_like=True):
    place: Line
    name: str
    is_global: bool
    type: str
    length: Count | None


class Record(Struct, tag_field="kind"):
    pass


class Function(Record, tag="function"):
    function: Count
    file: str
    name: str
    user: bool
    source: str | None = None


class Context(Struct):
    caller: Line | None = None
    task: str | None = None
    depth: Count = 0


class Reading(Record, tag="reading"):
    function: Count
    stream: Count
    frame: int
    line: Count
    time: Seconds
    cpu_s: Seconds
    seconds: Seconds
    values: dict[str, Summary] | None
    """What changed since the stream's last reading; None if the variables could not be read."""
    context: Context | None = None


class Left(Record, tag="left"):
    """The first sample that found the thread outside the function's loops."""

    stream: Count
    time: Seconds


class Penalty(Record, tag="penalty"):
    factor: Seconds


class Solved(Record, tag="solver"):
    name: str
    limit_name: str
    thread: int
    by_library: bool
    caller: Line | None
    task: str | None
    calls: Count = 0
    seconds: Seconds = 0.0
    capped: Count = 0
    capped_s: Seconds = 0.0
    capped_iterations: Count = 0
    warned: Count = 0
    limit: Count | None = None
    tolerance: Number = None
    message: str = ""


class Lost(Record, tag="loss"):
    sent_type: str
    arrives_as: str
    base: str
    serializer: Literal["dask", "pickle"]
    attributes: list[str]
    shape: str
    time: Seconds = 0.0
    place: Line | None = None
    task: str | None = None
    pickle_drops: bool = True


LoopRecord = Function | Reading | Left | Penalty | Solved | Lost
