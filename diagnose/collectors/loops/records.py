"""The records of the probe's loop watcher."""

from typing import Literal

from msgspec import Struct

from diagnose.recording.loops import Count, Number, Seconds

RawPlace = tuple[str, Count, str, bool]


class Array(Struct, array_like=True, tag="array"):
    checksum: int
    level: float | Literal["nan", "inf", "-inf"]
    subnormal: float
    dtype: str
    shape: str
    whole: bool
    length: Count | None = None
    """This and the rest are given for a list of numbers."""
    first: Number = None
    last_but_one: Number = None
    last: Number = None


class Record(Struct, tag_field="kind"):
    pass


class Function(Record, tag="function"):
    function: Count
    file: str
    name: str
    user: bool
    source: str | None = None


class Context(Struct):
    caller: RawPlace | None = None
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
    values: dict[str, int | float | Literal["nan", "inf", "-inf"] | Array | None] | None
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
    calls: Count
    seconds: Seconds
    capped: Count
    capped_s: Seconds
    capped_iterations: Count
    warned: Count
    by_library: bool
    caller: RawPlace | None
    task: str | None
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
    time: Seconds
    place: RawPlace | None
    task: str | None
    pickle_drops: bool = True


AnyRecord = Function | Reading | Left | Penalty | Solved | Lost
