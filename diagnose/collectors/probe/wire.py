"""The records that a probe writes, one JSON object a line. Their times are on the probe's own clock."""

from __future__ import annotations

from typing import Annotated, Literal

from .loop_records import Addresses, Container, LoopRecord
from .loop_records import Line as Line
from .loop_records import Record as Record
from .machine import CoreLimit
from .structs import Meta, Row, Struct

ProcessRole = Literal["driver", "worker", "scheduler", "nanny", "manager", "helper", "other"]
ThreadRole = Literal["main", "feeder", "collector", "event-loop", "scheduler", "other"]
# Narrower than the recording's bounds, so that sums of corrupt figures still fit those.
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Index = Annotated[int, Meta(ge=0, le=10**16)]
Integer = Annotated[int, Meta(ge=-(2**62), le=2**62)]
Scalar = str | Integer | float | bool | None
Clock = Annotated[float, Meta(ge=-1e12, le=1e12)]
ByPhase = Annotated[list[Clock], Meta(min_length=6, max_length=6)]

MAX_LAYERS_PER_CALL = 20_000
"""Each delayed call is a layer. Past this many from one line, their tasks are matched by name."""


class Part(Row):
    """What one layer of a graph did in a task."""

    token: Integer
    piece: Integer
    """A checksum of the step's key without the token."""
    seconds: Amount
    bytes: Index | None
    rows: Index | None


class Key(Row):
    checksum: Integer
    needs: list[Integer] = []
    steps: list[tuple[Integer, Amount]] = []
    parts: list[Part] = []


class BuiltLayer(Struct, array_like=True):
    token: Integer
    kind: str
    inputs: list[Integer]


class BuiltLayers(Struct, array_like=True):
    """Layers that one call of the user's added to a graph."""

    site: Integer
    place: Line
    call: str
    facts: dict[str, Scalar]
    layers: list[BuiltLayer]


class DerivedLayer(Struct, array_like=True):
    """A layer that the optimizer made of another."""

    token: Integer
    source: Integer
    kind: str
    """Empty if it is the source's."""
    inputs: list[Integer]
    is_selection: bool


class StackSample(Struct, array_like=True):
    phase: Integer
    stack: Integer
    purpose: str
    instruction: str
    cpu: Amount = 0.0
    off: Amount = 0.0


class GroupSums(Struct, array_like=True):
    name: str
    items: Index
    count: Index
    total_s: Amount
    max_s: Amount
    durations: list[tuple[Annotated[int, Meta(ge=-100, le=100)], Index]]


class ThreadWindow(Struct):
    id: Integer
    name: str
    wall: ByPhase
    cpu: ByPhase
    run_queue: Amount | None = None
    samples: list[StackSample] = []
    last: StackSample | None = None
    role: ThreadRole | None = None
    native_id: Integer | None = None
    engine: str | None = None
    worker: str | None = None
    user: bool = False
    gone: bool = False
    moved: Index = 0
    """Bytes of Dask's messages that it packed or unpacked."""
    running: tuple[str, Clock, Key | None] | None = None
    groups: list[GroupSums] = []
    tasks: list[tuple[str, Clock, Clock, Key | None]] = []


class SubmissionSums(Struct, array_like=True):
    place: Line | None
    api: str
    starts_workers: bool
    calls: Index
    tasks: Index
    seconds: Amount
    names: list[str]
    new_times: list[Clock]


class Subject(Struct):
    type: str
    shape: str | None = None
    part: str | None = None
    part_type: str | None = None
    part_shape: str | None = None
    part_bytes: Index | None = None


DELIVERED = "delivered"
"""The kind of a cluster's tasks as they arrive at a worker."""


class PayloadSums(Struct, array_like=True):
    place: Line | None
    by_library: bool
    kind: str
    task: str | None
    label: str
    count: Index
    total_bytes: Index
    max_bytes: Index
    seconds: Amount
    repeated: bool
    subject: Subject


class TrafficSums(Record, tag="traffic"):
    """Totals so far, of the entries that changed."""

    submissions: list[SubmissionSums] = []
    payloads: list[PayloadSums] = []
    task_sites: dict[str, Line | None] = {}


class DaskWorkerWindow(Struct):
    """`up`, `ready`, `paused`, `fetching` and `managed_bytes` are integrals over the window."""

    up: Amount = 0.0
    ready: Amount = 0.0
    paused: Amount = 0.0
    fetching: Amount = 0.0
    spilled_bytes: Amount = 0.0
    managed_bytes: Amount = 0.0
    counters: dict[str, Amount] = {}
    about: tuple[str, Annotated[int, Meta(ge=1, le=100_000)], Integer | None] | None = None
    """Name, threads and memory limit."""


class Allowance(Struct, array_like=True):
    """The cores and the memory that a Dask worker's process may use."""

    cores: Annotated[float, Meta(gt=0, le=1e6)]
    limited_by: CoreLimit
    shared_by: str
    """The same for all processes that share these cores."""
    machine_cores: Integer | None
    memory_limit: Index | None = None


class DaskSchedulerWindow(Struct):
    id: str
    workers: Integer
    pile_up: dict[str, Scalar] | None = None


class ConsumerWindow(Struct):
    """A loop that takes an engine's items. The fields are those of the recording's `Consumer`."""

    api: str
    place: Line | None
    made_at: Line | None
    producers: Annotated[int, Meta(ge=0, le=100_000)]
    persistent: bool
    prefetch: Index | None
    batch_size: Index | None
    collate: str
    is_stream: bool = False
    growth: dict[str, Amount] = {}


class Collections(Struct, array_like=True):
    count: Index = 0
    seconds: Amount = 0.0
    cpu_s: Amount = 0.0


class GcWindow(Struct):
    automatic: Collections | None = None
    explicit: Collections | None = None
    freed: Index = 0
    """Objects that only the collector could free."""
    lines: list[tuple[Line | None, bool, Amount]] = []
    """Where collections were set off, whether by `gc.collect()`, and their time."""
    threshold: Index = 0
    unhooked: bool = False
    """The job has taken the timer out of `gc.callbacks`."""


class Holding(Struct, array_like=True):
    """What one variable keeps alive. The fields are those of the recording's `Holder`."""

    file: str
    function: str
    name: str
    kind: str
    item_kind: str
    length: Index
    size: Index
    in_objects: Index
    behind_views: Index


class MemoryWindow(Struct):
    resident: Index = 0
    anonymous: Index = 0
    """Both are means over the window."""
    inherited: Index = 0
    task_peaks: dict[str, Index] = {}
    holdings: list[Holding] = []


class ProcessFacts(Struct):
    libraries: list[str] = []
    thread_settings: dict[str, str] = {}
    executor_size: Annotated[int, Meta(ge=0, le=10**9)] = 0
    has_gil: bool = True
    """A free-threaded build turns its GIL on when it imports an extension that needs one."""


class Window(TrafficSums, kw_only=True, tag="window"):
    start: Clock
    end: Clock
    cpu: Clock = 0.0
    own_cpu: Amount = 0.0
    rss: Index | None = None
    threads: list[ThreadWindow] = []
    frames: list[Line] = []
    first_frame: Integer = 0
    stacks: list[list[Integer]] = []
    """Innermost frame first."""
    first_stack: Integer = 0
    dask_workers: dict[str, DaskWorkerWindow] = {}
    coroutine_lanes: list[ThreadWindow] = []
    """Dask's `async def` tasks, as if each that runs had a thread."""
    allowance: Allowance | None = None
    dask_schedulers: list[DaskSchedulerWindow] = []
    built_layers: list[BuiltLayers] = []
    derived_layers: list[DerivedLayer] = []
    consumers: list[ConsumerWindow] = []
    gauges: dict[str, Amount] = {}
    process: ProcessFacts | None = None
    memory: MemoryWindow | None = None
    gc: GcWindow | None = None
    containers: list[Container] = []


class Hello(Record, tag="hello"):
    pid: Integer
    parent: Integer
    host: str
    python: str
    time: Clock
    clock: Clock
    age: Amount = 0.0
    late: bool = False
    forked: bool = False
    helper: bool = False
    addresses: Addresses | None = None


class Role(Record, tag="role"):
    role: ProcessRole
    name: str
    engine: str | None = None
    start_method: str | None = None
    task: str | None = None


class BriefLife(Record, tag="brief"):
    """In place of a window, for a forked child that was one task and ended before its first sample."""

    task_start: Clock
    end: Clock
    wall: ByPhase
    cpu_s: Amount
    process_cpu_s: Amount
    run_queue_s: Amount | None


class End(Record, tag="end"):
    time: Clock
    peak_rss: Index | None = None


class ChildEnding(Record, tag="ending"):
    """The parent is about to end a child."""

    time: Clock
    pid: Integer | None


class ChildExit(Record, tag="exit"):
    time: Clock
    pid: Integer | None
    code: Integer


class ProgramRun(Record, tag="program"):
    """An external program has ended."""

    command: str
    place: Line | None
    thread: str
    """The name of the thread that started it."""
    start: Clock
    end: Clock
    cpu_s: Amount


class TaskErrors(Record, tag="errors"):
    """Tasks of one name that raised one class of error at one line, since the last such record."""

    time: Clock
    task: str
    error: str
    place: Line | None
    count: Index = 0
    seconds: Amount = 0.0


class Event(Record, tag="event"):
    time: Clock
    name: str
    facts: dict[str, Scalar]


class Fault(Record, tag="fault"):
    part: str
    error: str


class Unsampled(Record, tag="unsampled"):
    """The process allows no safe look at its stacks."""

    reason: Literal["free-threaded", "audit-hook"]


ProcessRecord = ProgramRun | Hello | Role | BriefLife | End | ChildEnding | ChildExit | Fault | Unsampled
AnyRecord = ProcessRecord | Window | TrafficSums | TaskErrors | Event | LoopRecord
