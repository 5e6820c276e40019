"""The shape of `--json`. Scripts depend on every key: add, but never rename or remove.

Docstrings and descriptions here become the published JSON Schema.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from diagnose.analyzers.diagnosis import Severity, StageKind

GcSeconds = Annotated[float | None, Meta(description="Time in the garbage collector, in all threads of its process.")]


class Job(Struct, frozen=True):
    """What was watched. `cores` counts those usable where the workers run."""

    command: list[str]
    exit_code: int | None
    ended_by: Literal["exit", "signal", "timeout"] | None
    wall_s: float
    cores: int | float
    engines: list[str]


class Gate(Struct, frozen=True):
    """The outcome of the rules that were asked for."""

    result: Literal["passed", "failed", "undecided"]
    reasons: list[str]


class Times(Struct, frozen=True):
    """Seconds in each state. They sum to lifetime_s × threads; time in an unmeasured (null) state is in `other`."""

    compute: float | None
    serialize: float | None
    transfer: float | None
    queue_wait: float | None
    lock_wait: float | None
    gil_wait: float | None
    cpu_wait: float | None
    io: float | None
    startup: float | None
    other: float | None


class BackgroundTimes(Struct, frozen=True):
    """Seconds that a worker's other threads spent. They overlap time_s."""

    serialize: float | None
    transfer: float | None


class Worker(Struct, frozen=True):
    """What runs tasks: a process, a thread of a pool, or a Dask worker."""

    name: str
    host: str
    pid: int
    threads: int
    tasks: int | None
    cpu_s: float | None
    peak_rss_bytes: int | None
    gc_s: GcSeconds
    lifetime_s: float
    time_s: Times
    background_s: BackgroundTimes


class Other(Struct, frozen=True):
    """A thread that runs no tasks."""

    name: str
    role: Annotated[str, Meta(examples=["driver", "feeder", "collector", "event-loop", "scheduler", "manager"])]
    host: str
    pid: int
    cpu_s: float | None
    peak_rss_bytes: int | None
    gc_s: GcSeconds
    lifetime_s: float
    time_s: Times


class Location(Struct, frozen=True):
    """A line of code. A file inside the job's directory is relative to it."""

    file: str
    line: int
    function: str


class Finding(Struct, frozen=True):
    """A cause of lost time. `saving_s` predicts the wall time that the advice would save."""

    id: str
    severity: Severity
    title: str
    saving_s: float | None
    evidence: list[str]
    advice: str
    location: Location | None
    saving_bytes: Annotated[int | None, Meta(description="The memory that the advice would save.")]
    stages: Annotated[list[int], Meta(description="Indexes into the report's stages: those that it hurts.")]


class HotLine(Struct, frozen=True):
    """A line of the user's that held much time."""

    location: Location
    exact: Annotated[bool, Meta(description="False if an earlier line, or a function it calls, may have spent it.")]
    first_line: Annotated[int, Meta(description="With last_line, the lines that may have spent the time.")]
    last_line: int
    state: str
    time_s: Annotated[float, Meta(description="Summed over workers.")]
    share: Annotated[float | None, Meta(description="Of all the work in its stage, or in the run.")]
    call: Annotated[str | None, Meta(description="The library function that holds most of its time.")]
    python_s: float | None
    native_s: float | None
    gain_if_halved_s: Annotated[float | None, Meta(description="Wall time that the whole job would save.")]
    gain_if_free_s: float | None


class BuildingLine(Struct, frozen=True):
    """A line of the user's that added work to a graph. Sizes are those of its result, in memory."""

    location: Location
    time_s: Annotated[float, Meta(description="Of its steps, summed over tasks.")]
    tasks: Annotated[int, Meta(description="A fused task counts for each line that has a step in it.")]
    partitions: int | None
    bytes: int | None
    median_partition_bytes: int | None
    max_partition_bytes: int | None


class Stage(Struct, frozen=True):
    """A step of the job: all calls from one line that hand out work, the serial code between, or starting up.

    Stages that take turns in a loop overlap; `wall_s` counts only a stage's own turns.
    """

    kind: StageKind
    location: Location | None
    name: Annotated[str | None, Meta(description="Of its main tasks, where the script was not seen.")]
    start_s: float
    wall_s: float
    calls: int | None
    efficiency: float | None
    verdict: Annotated[str, Meta(description="The id of its worst warning, healthy or inconclusive.")]
    peak_memory_bytes: int | None
    hot_lines: list[HotLine]


class Payload(Struct, frozen=True):
    """Messages of one kind and type that one line sent between processes."""

    kind: Annotated[str, Meta(examples=["task", "result", "message", "proxy", "scatter", "startup", "peer"])]
    type: str
    count: int
    total_bytes: int
    location: Location | None


class TaskGroup(Struct, frozen=True):
    """All tasks of one name."""

    name: str
    count: int
    total_s: float
    max_s: float
    location: Location | None
    peak_rss_bytes: Annotated[int | None, Meta(description="The most that one process held while it ran one.")]


class Consumer(Struct, frozen=True):
    """A loop that takes its items from a loader, such as a training loop."""

    location: Location | None
    workers: int
    passes: int
    items: int
    wait_s: Annotated[float, Meta(description="For its items.")]
    work_s: Annotated[float, Meta(description="From getting an item until asking for the next.")]


class Program(Struct, frozen=True):
    """All runs of one external program from one line. Its arguments are not recorded."""

    command: str
    location: Location | None
    runs: int
    total_s: float
    cpu_s: float


class WhatIf(Struct, frozen=True):
    """The wall time predicted for a number of workers."""

    workers: int
    wall_s: float


class Sizing(Struct, frozen=True):
    """How many workers are enough, and how to lay them out."""

    workers: int
    advice: str


class Report(Struct, frozen=True):
    """What `diagnose --json` writes. A value that was not measured is null. Later releases may add keys."""

    schema: Literal[1]
    job: Job
    verdict: Annotated[
        str, Meta(description="The id of the first finding that is not a note, healthy or inconclusive.")
    ]
    summary: Annotated[str | None, Meta(description="Why the verdict is healthy or inconclusive.")]
    efficiency: Annotated[float | None, Meta(description="Compute time over the time that workers had cores for.")]
    core_utilization: Annotated[float | None, Meta(description="CPU time of all processes over cores × wall time.")]
    peak_memory_bytes: Annotated[int | None, Meta(description="Of all processes at once; a shared page counts once.")]
    gate: Gate | None
    workers: list[Worker]
    others: list[Other]
    findings: Annotated[list[Finding], Meta(description="Worst first.")]
    stages: Annotated[list[Stage], Meta(description="In order of their start.")]
    hot_lines: Annotated[list[HotLine], Meta(description="Of the whole run, most time first.")]
    building_lines: Annotated[list[BuildingLine], Meta(description="Most time first.")]
    payloads: Annotated[list[Payload], Meta(description="Most bytes first.")]
    task_groups: Annotated[list[TaskGroup], Meta(description="Most time first.")]
    consumers: list[Consumer]
    programs: Annotated[list[Program], Meta(description="Most time first.")]
    what_if: list[WhatIf]
    replay_error: Annotated[float | None, Meta(description="By what share the what-if model misses the real run.")]
    sizing: Sizing | None
    blind_spots: Annotated[list[str], Meta(description="What could not be observed, and how to get it.")]
