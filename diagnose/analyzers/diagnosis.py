"""The result of an analysis: all that a report says."""

from typing import Literal

from msgspec import Struct

from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Program, Run, State
from diagnose.recording.operations import Partitions
from diagnose.recording.place import Place

Severity = Literal["critical", "warning", "note"]
StageKind = Literal["parallel", "serial", "startup"]
FEWEST_POINTS = 3  # Two points of a curve show no course.
_MOST_PROGRAMS = 5  # What fits a screen beside the rest.
_PROGRAM_SHARE = 0.05  # Of the run. Libraries run small programs of their own as they are imported.


class Curve(Struct, frozen=True):
    """Values to plot beside a finding: a residual, the time of an iteration, memory."""

    label: str
    values: list[float]
    threshold: float | None = None
    log_scale: bool = False
    iterations: list[int] | None = None
    """At which the values were read, where a loop counts them."""


class Finding(Struct):
    id: str
    title: str
    """A few words without figures that change from run to run: "Communication overhead"."""
    evidence: list[str]
    """Whole sentences, the most telling first."""
    advice: str
    """Prose; lines after the first are code to paste."""
    severity: Severity = "warning"
    place: Place | None = None
    saving_s: float | None = None
    lost_s: float = 0.0
    """Wall time charged to this cause. It ranks findings that have no `saving_s`."""
    chain: list[str] = []
    """Where findings share a cause, the steps of the story, cause first."""
    curves: list[Curve] = []
    spans: list[tuple[float, float]] = []
    """The stretches of the run that it explains."""
    workers: list[int] = []
    """Indexes into `Diagnosis.workers`; empty for all of them."""
    remedy: Remedy | None = None
    saving_bytes: int | None = None
    """Where the gain of its fix is memory."""
    stages: list[int] = []
    """Indexes into `Diagnosis.stages` of those that it hurts: the one at its line first, then the worst hit."""

    @property
    def is_alarm(self) -> bool:
        return self.severity != "note"


class Account(Struct, frozen=True):
    """The ledger of one worker, or of one thread that runs no tasks."""

    name: str
    role: str
    """worker; or driver, feeder, collector, helper, event-loop, scheduler, manager."""
    host: str
    pid: int
    threads: int
    lifetime_s: float
    time_s: dict[State, float | None]
    tasks: int | None = None
    cpu_s: float | None = None
    peak_rss_bytes: int | None = None
    background_s: dict[State, float | None] = {}
    gc_s: float | None = None
    """Of its whole process."""
    outlier: bool = False
    """Unlike its peers, so worth a row of its own among many."""


class HotLine(Struct, frozen=True):
    place: Place
    seconds: float
    """Summed over threads."""
    state: State
    share: float | None = None
    """Of all the work in its stage, or in the run."""
    function_share: float | None = None
    """The same for all the lines of its function."""
    elsewhere_s: float = 0.0
    """Its time in other stages."""
    is_exact: bool = True
    """False where its time was seen only from inside, and so may be that of an earlier line."""
    span: tuple[int, int] | None = None
    """Then the first and last of the lines that may have spent it."""
    span_code: list[str] = []
    call: str = ""
    """The library function that holds most of its time."""
    native_share: float | None = None
    """Of its time, in compiled code."""
    gain_if_halved_s: float | None = None
    """Wall time of the whole job, as is the next."""
    gain_if_free_s: float | None = None
    holds_job_up: bool = True
    """False if it is off the critical path."""


class BuildingLine(Struct, frozen=True):
    """A line that added work to a graph."""

    place: Place
    seconds: float
    """Of its steps, summed over tasks."""
    tasks: int
    """That hold a step of it. A fused task counts for each of its lines."""
    output: Partitions | None


class Stage(Struct):
    """A step of the job: the calls from one line that hand out work, the serial code between, or starting up."""

    kind: StageKind
    spans: list[tuple[float, float]]
    """In order; more than one where it takes turns with another stage."""
    place: Place | None = None
    name: str = ""
    """Of its main tasks, where the script is out of sight."""
    calls: int = 0
    efficiency: float | None = None
    peak_memory_bytes: int | None = None
    verdict: str = "healthy"
    """The id of its worst finding that is not a note, or healthy, or inconclusive."""
    hot_lines: list[HotLine] = []
    is_helped: bool = False
    """A library's own threads worked for the main process during most of it."""

    @property
    def start_s(self) -> float:
        return self.spans[0][0]

    @property
    def wall_s(self) -> float:
        return sum(end - start for start, end in self.spans)


class WhatIf(Struct, frozen=True):
    workers: int
    wall_s: float


class Sizing(Struct, frozen=True):
    """How far the job scales, and the layout to give it."""

    enough_workers: int
    limit: str
    """What holds the job back beyond that many, as a phrase."""
    layout: str
    """Processes or threads, and why, as a sentence."""
    arguments: list[str]
    """Calls to paste."""


class Diagnosis(Struct):
    run: Run
    verdict: str
    """The id of the first finding that is not a note, or healthy, or inconclusive."""
    summary: str
    """Why it is healthy or inconclusive; empty where a finding is the verdict."""
    cores: float
    efficiency: float | None
    core_utilization: float | None
    workers: list[Account]
    """In the order of `run.workers`; empty for a script with no parallelism."""
    others: list[Account]
    """The driver first, then its feeders, the scheduler and the like."""
    findings: list[Finding]
    stages: list[Stage] = []
    """In order of their start. Each moment of the run is in one of them."""
    hot_lines: list[HotLine] = []
    """The user's lines that hold the most time."""
    building_lines: list[BuildingLine] = []
    """Most time first."""
    what_if: list[WhatIf] = []
    replay_error: float | None = None
    """By what share the model misses the run as it was."""
    sizing: Sizing | None = None
    blind_spots: list[str] = []
    is_complete: bool = True
    """False if a step of the analysis failed. The first blind spot then tells which."""
    peak_memory_bytes: int | None = None
    """Of all processes at once."""
    task_peaks: dict[str, int] = {}
    """By task name, the most that one process held while it ran such a task."""
    own_cost: float | None = None
    """The probe's CPU time as a share of the job's."""

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_alarm]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.is_alarm]

    @property
    def programs(self) -> list[Program]:
        """The external programs that are worth showing, the longest first."""
        long = [program for program in self.run.programs if program.seconds >= _PROGRAM_SHARE * self.run.job.wall_s]
        return sorted(long, key=lambda program: -program.seconds)[:_MOST_PROGRAMS]

    def lane_time(self, state: State) -> tuple[float, float] | None:
        """The lanes' seconds in a state, and their share of all; None if it was not measured."""
        lanes = self.workers or self.others[:1]
        measured = [seconds for lane in lanes if (seconds := lane.time_s.get(state)) is not None]
        whole = sum(lane.lifetime_s * lane.threads for lane in lanes)
        if not measured or not whole:
            return None
        return sum(measured), sum(measured) / whole
