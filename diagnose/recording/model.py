"""What was seen of a job: facts, never judgements, in the same terms for every engine.

Times are seconds since the run began. A new field needs a default, so that older files still open.
"""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from diagnose.recording.loops import LoopFacts
from diagnose.recording.memory import Gc, Memory
from diagnose.recording.operations import Operation, Part
from diagnose.recording.place import Place
from diagnose.recording.series import OverTime
from diagnose.recording.series import Series as Series

State = Literal[
    "compute", "serialize", "transfer", "queue_wait", "lock_wait", "gil_wait", "cpu_wait", "io", "startup", "other"
]
STATES: tuple[State, ...] = get_args(State)
READY_STATES: tuple[State, ...] = ("compute", "cpu_wait", "gil_wait")
"""Those of a thread that has code to run."""
Instruction = Literal["call", "operator", "bytecode"]

ProcessRole = Literal["driver", "worker", "scheduler", "nanny", "manager", "helper", "other"]
ThreadRole = Literal["main", "feeder", "collector", "event-loop", "scheduler", "other"]

REVISION = 3
MAX_BUCKETS = 512
Index = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0, le=1e18)]
Share = Annotated[float, Meta(ge=0, le=1)]
Scalar = str | int | float | bool | None


class Ledger(Struct, omit_defaults=True):
    totals: dict[State, Amount] = {}
    """Exact seconds. A state that could not be measured is absent, and its time is in `other`."""
    buckets: dict[State, Series] = {}


class Sample(Struct, omit_defaults=True):
    """Time in one state at one stack."""

    stack: Index
    state: State
    seconds: Amount
    when: Series | None = None
    """None for the rarest stacks of a very large run."""
    evidence: tuple[int, str, str] | None = None
    """The phase, purpose and kind of instruction from which most of this time got its state."""
    outside_share: Share = 0.0
    """Seen from outside the process. The probe sees a stack only where the GIL changes hands, some lines later."""
    call_share: Share | None = None
    """Spent in a call of compiled code."""
    operator_share: Share = 0.0
    """Spent in an operator such as `in`, `+` or `[]`. Known only for what was seen from outside."""

    @property
    def is_helped(self) -> bool:
        """The thread mostly waited here while a library's own threads did its work."""
        return self.evidence is not None and self.evidence[1] == "helped"

    @property
    def is_stalled(self) -> bool:
        """The thread stood still in a call of compiled code that is not known to read, sleep or lock."""
        return self.evidence is not None and self.evidence[2] == "stalled"

    @property
    def is_at_inner_lock(self) -> bool:
        """Whether the thread waits for a lock inside compiled code."""
        return self.evidence is not None and self.evidence[2] == "mutex"


class Container(Struct, omit_defaults=True):
    """A list, set, array or the like that a function of the user's could name. Its items are not kept."""

    place: Place
    name: str
    type: str
    length: Index | None = None
    is_global: bool = False


class Job(Struct, omit_defaults=True):
    command: list[str]
    wall_s: Amount
    started_at: float = 0.0
    """Unix time."""
    mode: Literal["run", "attach", "attach-read-only", "attach-pid", "block"] = "run"
    exit_code: int | None = None
    ended_by: Literal["exit", "signal", "timeout"] | None = None
    """None if the job still ran when watching stopped."""
    directory: str = ""

    @property
    def has_failed(self) -> bool:
        return bool(self.exit_code) or self.ended_by in ("signal", "timeout")


class Host(Struct, omit_defaults=True):
    name: str
    cores: Annotated[float, Meta(gt=0, le=1e6)]
    """Usable by the job."""
    limited_by: Literal["affinity", "quota", "allocation"] | None = None
    machine_cores: int | None = None
    memory_bytes: int | None = None
    swapped_bytes: int | None = None
    """Moved to or from swap during the run."""
    processor: str | None = None
    """The CPU's model."""
    busy_s: Amount | None = None
    """CPU time of all programs on the cores that the job may use, the job's own included."""
    yardstick_s: Amount | None = None
    """CPU time that a fixed piece of work took beside the job."""
    memory_limit_bytes: int | None = None
    """Of the job's cgroup: a container or a batch job."""


class Process(Struct, omit_defaults=True):
    pid: int
    host: str
    role: ProcessRole
    name: str
    start: Amount
    end: Amount
    parent_pid: int | None = None
    probed: bool = False
    python: str | None = None
    start_method: str | None = None
    exit_code: int | None = None
    """Negative for a signal. Known where the parent saw it, and had not ended the process itself."""
    exited_abruptly: bool = False
    """A worker of a pool or a nanny that left with status 0, but not by its engine's own way out."""
    cpu_s: Amount | None = None
    peak_rss_bytes: Index | None = None
    cpu: Series = field(default_factory=Series)
    rss: Series = field(default_factory=Series)
    run_queue_s: Amount | None = None
    """Runnable with no core, over all its threads, native ones included."""
    native_cpu_s: Amount | None = None
    """CPU time of threads that Python does not know: BLAS and OpenMP pools."""
    peak_threads: int | None = None
    affinity: list[Index] | None = None
    """The cores that it could last run on, where the job has made them fewer than it was given."""
    thread_settings: dict[str, str] = {}
    """OMP_NUM_THREADS and its kin: the only environment values that are kept."""
    libraries: list[str] = []
    """Which of a few libraries that matter to a diagnosis were imported."""
    probe_cpu_s: Amount | None = None
    executor_size: Index | None = None
    """`max_workers` of the largest executor that it gave work to."""
    asked_to_end_at: float | None = None
    """When its parent last signalled it."""
    raw_exit_code: int | None = None
    """As the parent saw it, whoever ended the process."""
    memory: Memory | None = None
    gc: Gc | None = None
    over_time: OverTime = {}


def queued_per_cpu_s(processes: list[Process]) -> float:
    """Seconds without a core for each second with one, of those that lived long enough to be seen from outside."""
    used_s = sum(process.cpu_s or 0.0 for process in processes)
    return sum(process.run_queue_s or 0.0 for process in processes) / used_s if used_s else 0.0


class Worker(Struct, omit_defaults=True):
    """What runs tasks: a process, a thread of a pool, or a Dask worker. Its ledger sums to lifetime × threads."""

    name: str
    process: Index
    engine: str
    """Such as multiprocessing, futures, dask (local schedulers) or distributed; see docs/engines.md."""
    start: Amount
    end: Amount
    ledger: Ledger
    threads: Annotated[int, Meta(ge=1, le=100_000)] = 1
    is_thread: bool = False
    tasks: Index | None = None
    cpu_s: Amount | None = None
    background_s: dict[State, Amount] = {}
    samples: list[Sample] = []
    address: str | None = None
    memory_limit_bytes: int | None = None
    gauges: dict[str, Series] = {}
    """Dask levels: `ready` (tasks that wait for a thread here), `paused` (0 or 1), `spilled_bytes`,
    `managed_bytes` (results in memory)."""
    counters: dict[str, float] = {}
    """Dask totals: `spill_s`, `spill_read_bytes`, `spill_write_bytes`, `fetched_bytes`."""
    last_stack: Index | None = None
    last_state: State | None = None
    over_time: OverTime = {}


class Thread(Struct, omit_defaults=True):
    """A thread that runs no tasks: the driver's main thread, a feeder, the Dask scheduler's loop."""

    name: str
    process: Index
    role: ThreadRole
    start: Amount
    end: Amount
    ledger: Ledger
    cpu_s: Amount | None = None
    samples: list[Sample] = []
    last_stack: Index | None = None
    last_state: State | None = None
    over_time: OverTime = {}


class TaskGroup(Struct, omit_defaults=True):
    """All tasks of one name. Its figures are exact even where single tasks were thinned."""

    name: str
    count: Index
    total_s: Amount
    max_s: Amount = 0.0
    items: Index = 0
    """Calls of the user's function: more than `count` where a pool sends chunks."""
    durations: dict[int, Index] = {}
    """A histogram: key k counts the tasks of 2**(k-1) up to 2**k seconds."""
    place: Place | None = None
    """The user's line that submitted it."""
    depends_on: list[str] = []
    finished: Series = field(default_factory=Series)
    foreign: bool = False
    """Submitted by another client of a shared cluster."""
    over_time: OverTime = {}


class Task(Struct, array_like=True):
    group: Index
    worker: Index
    start: Amount
    end: Amount
    lane: Index = 0
    key: int | None = None
    """A checksum of its Dask key, or of a pool's call and its result: the same for a result computed again."""
    needs: list[int] = []
    """Keys of its inputs."""
    finished: bool = True
    steps: list[tuple[int, Amount]] = []
    """Keys and seconds of the longer steps that Dask fused into it."""
    weight: Amount = 1
    """How many tasks of its group it stands for, itself included."""
    parts: list[Part] = []


class TaskErrors(Struct, omit_defaults=True):
    """All tasks of one name that raised one class of error at one line."""

    task: str
    error: str
    """The name of its class. Its message is not kept, since that may hold the job's data."""
    place: Place | None
    """The innermost line of the user's in its traceback."""
    count: Index
    seconds: Amount
    over_time: OverTime = {}


class Submission(Struct, omit_defaults=True):
    """All calls from one line that hand out work (`Pool.map`, `compute`, `Queue.put`) or start workers (`Pool`)."""

    place: Place | None
    api: str
    calls: Index
    seconds: Amount = 0.0
    tasks: Index | None = None
    names: list[str] = []
    times: list[Amount] = []
    """When calls began; all of them if there are `calls` many."""
    process: Index = 0
    starts_workers: bool = False
    over_time: OverTime = {}


class Payload(Struct, omit_defaults=True):
    """Messages of one kind from one line, summed over processes."""

    kind: Literal["task", "result", "message", "proxy", "scatter", "startup", "peer"]
    type_name: str
    count: Index
    total_bytes: Index
    max_bytes: Index = 0
    seconds: Amount = 0.0
    """Spent pickling; for `proxy`, whole round trips."""
    place: Place | None = None
    task: str | None = None
    from_worker: bool = False
    by_library: bool = False
    """A library, not the user's line itself, chose to send it."""
    shape: str | None = None
    part: str | None = None
    """Its largest attribute, with that attribute's type, shape and estimated size below. A container of NumPy's single
    numbers has their type there, and no `part`."""
    part_type: str | None = None
    part_shape: str | None = None
    part_bytes: Index | None = None
    repeats: Index = 0
    """Messages that carried the very same object as the one before."""
    over_time: OverTime = {}


class Consumer(Struct, omit_defaults=True):
    """A loop that takes its items from a loader, such as a training loop."""

    api: str
    process: Index
    place: Place | None = None
    made_at: Place | None = None
    """The line that makes the loader."""
    producers: Index = 0
    """Workers that make the items. With none, the loop's own thread does."""
    persistent: bool = False
    prefetch: Index | None = None
    """Items that each worker may be ahead."""
    batch_size: Index | None = None
    collate: str = ""
    """The name of the function that joins samples into an item."""
    is_stream: bool = False
    """Its data has no indexes to share out, so each worker reads all of it unless the job divides it."""
    loaders: Index = 0
    passes: Index = 0
    items: Index = 0
    wait_s: Amount = 0.0
    restart_s: Amount = 0.0
    """Of the wait: for the first item of each pass, and for its end."""
    receive_s: Amount = 0.0
    """Of the wait: unpickling the other items."""
    work_s: Amount = 0.0
    """From getting an item until asking for the next."""
    over_time: OverTime = {}


class Program(Struct, omit_defaults=True):
    """All runs of one external program from one line, that ended while they were watched."""

    command: str
    """Without its arguments."""
    place: Place | None
    runs: Index
    seconds: Amount
    cpu_s: Amount
    over_time: OverTime = {}


class Event(Struct, omit_defaults=True):
    time: float
    kind: str
    """worker-lost, memory-kill, pile-up, spill; see docs/recording.md."""
    worker: Index | None = None
    facts: dict[str, Scalar] = {}
    history: bool = False
    """From before watching began, so `time` may be negative."""


LOST_RECORDS = "lost-records"
"""The kind of gap that leaves it unknown how much of the job is missing."""


class Gap(Struct, frozen=True, omit_defaults=True):
    """Something that was not observed."""

    kind: str
    text: str
    """What was missed and how to get it, for the user."""


class SourceLine(Struct, omit_defaults=True):
    text: str
    block_end: int | None = None
    """For a `with` statement, its last line."""


class Run(Struct, omit_defaults=True):
    job: Job
    bucket_s: Annotated[float, Meta(ge=1e-3, le=1e9)]
    hosts: list[Host] = []
    engines: list[str] = []
    processes: list[Process] = []
    workers: list[Worker] = []
    threads: list[Thread] = []
    frames: list[Place] = []
    stacks: list[list[Index]] = []
    """Indexes into `frames`, outermost first."""
    groups: list[TaskGroup] = []
    tasks: list[Task] = []
    """Single tasks in order of start: all of them up to a bound, then the longest and a weighted sample of the rest."""
    task_errors: list[TaskErrors] = []
    operations: list[Operation] = []
    """The user's calls that built a graph's tasks."""
    submissions: list[Submission] = []
    payloads: list[Payload] = []
    consumers: list[Consumer] = []
    programs: list[Program] = []
    gauges: dict[str, Series] = {}
    """Levels of a whole cluster: `queued` (ready, on no worker), `waiting` (for inputs), `unrunnable`.
    Of the job's own event loop: `loop_pending` (ready coroutines, timers and watched sockets)."""
    events: list[Event] = []
    loops: LoopFacts = field(default_factory=LoopFacts)
    sources: dict[str, dict[int, SourceLine]] = {}
    excerpts: dict[str, str] = {}
    """By file, the user's code around `sources`: valid Python at its true line numbers, with the rest left out."""
    gaps: list[Gap] = []
    containers: list[Container] = []
    revision: int = 1
    """Goes up when a release records what a new finding needs. The first release wrote none."""

    def text_at(self, place: Place) -> str:
        """The line's code, whether it is cited or only near one that is. Empty if it was not recorded."""
        if cited := self.sources.get(place.file, {}).get(place.line):
            return cited.text
        near = self.excerpts.get(place.file, "").split("\n")[place.line - 1 : place.line] if place.line > 0 else []
        return "".join(near).strip().removesuffix("...")


class Recording(Struct, omit_defaults=True):
    runs: Annotated[list[Run], Meta(min_length=1)]
    made_by: str = ""
    """The release of diagnose."""
    in_progress: bool = False
