"""Takes in what probes and outside readings report, in bounded memory, and builds a `Run` from it on demand."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from diagnose.collectors.assembly import unprobed
from diagnose.collectors.assembly.decoding import decode
from diagnose.collectors.assembly.departures import DaskDepartures, was_ended_on_purpose
from diagnose.collectors.assembly.loops import LoopCollector
from diagnose.collectors.assembly.main_lane import window_of_brief_life
from diagnose.collectors.assembly.remote_hosts import RemoteHosts
from diagnose.collectors.assembly.roles.lanes import Lanes
from diagnose.collectors.assembly.roles.processes import process_roles
from diagnose.collectors.assembly.roles.side_processes import side_roles
from diagnose.collectors.assembly.sources import Sources
from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.assembly.totals.buckets import NamedBuckets, bucket_width, is_plausible
from diagnose.collectors.assembly.totals.consumers import ConsumerTotals
from diagnose.collectors.assembly.totals.containers import ContainerTotals
from diagnose.collectors.assembly.totals.operations import OperationTotals
from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.assembly.totals.tasks import ErrorTotals, TaskTotals
from diagnose.collectors.assembly.totals.traffic import TrafficTotals
from diagnose.collectors.assembly.waits.event_loops import restate_idle_loops
from diagnose.collectors.assembly.waits.full_pipes import restate_full_pipes
from diagnose.collectors.assembly.waits.programs import ProgramTotals
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.machine import host_name
from diagnose.collectors.system.readings import ProcessReading, SharingReading
from diagnose.recording.model import (
    LOST_RECORDS,
    REVISION,
    Event,
    Gap,
    Host,
    Job,
    Payload,
    Run,
    Scalar,
    Submission,
    TaskErrors,
    TaskGroup,
)

MAX_EVENTS_OF_A_KIND = 500
_DAMAGED = Gap("damaged-records", "Part of what was measured arrived damaged (a full disk?) and was left out.")
_LOST = Gap(LOST_RECORDS, "some of what the probe measured, which a fault in diagnose kept from being read.")

_WHY_UNSAMPLED = {
    "free-threaded": "without the GIL they cannot be read safely. Run the job once with PYTHON_GIL=1 to see them.",
    "audit-hook": "they cannot be read safely beside an audit hook. Run the job once without `sys.addaudithook`.",
}


class Assembler:
    def __init__(self, started_at: float) -> None:
        self.started_at = started_at
        self.stacks = StackTable()
        self.tasks = TaskTotals()
        self.streams: dict[str, Stream] = {}
        self.schedulers: dict[str, int] = {}
        """The id of each Dask scheduler that a probe has seen, and how many workers it last had."""
        self.amendments: list[Callable[[Run], None]] = []
        """They add to each run that is built what other collectors know."""
        self.unprobed_reasons: dict[int, str] = {}
        """For the pid of each Python process, why it would have no probe."""
        self._processes: list[ProcessTotals] = []
        self._by_pid: dict[tuple[str | None, int], ProcessTotals] = {}
        self._hosts = RemoteHosts()
        self._traffic = TrafficTotals()
        self._errors = ErrorTotals()
        self._consumers = ConsumerTotals()
        self._programs = ProgramTotals()
        self._containers = ContainerTotals()
        self._operations = OperationTotals()
        self._sources = Sources()
        self._loops = LoopCollector(self._sources.locate)
        self._gauges: NamedBuckets[str] = NamedBuckets()
        self._events: defaultdict[str, list[Event]] = defaultdict(list)
        self._departures = DaskDepartures()
        self._gaps: dict[Gap, None] = {}

    def observe(self, reading: ProcessReading) -> None:
        started = reading.started - self.started_at
        process = self._process(None, reading.pid, started)
        process.observe(reading, reading.time - self.started_at, began_earlier=started < -1 or process.late)
        if reading.is_python:
            self.unprobed_reasons.setdefault(reading.pid, unprobed.UNKNOWN_REASON)

    def observe_sharing(self, reading: SharingReading) -> None:
        if process := self._by_pid.get((None, reading.pid)):
            process.memory.observe_sharing(reading, process.start, reading.time - self.started_at)

    def process_gone(self, pid: int, time: float) -> None:
        if (None, pid) in self._by_pid:
            self._by_pid[None, pid].end_at(time - self.started_at)

    def note_gap(self, gap: Gap) -> None:
        self._gaps[gap] = None

    def note_event(self, kind: str, time: float, facts: dict[str, Scalar], history: bool = False) -> None:
        """`time` is the run's. An `address` among the facts names a Dask worker."""
        if kind == "worker-leaving":
            self._departures.note_leaving(time, facts)
            return
        if kind == "worker-lost":
            self._departures.note_removal(time, facts)
        events = self._events[kind]
        if len(events) >= MAX_EVENTS_OF_A_KIND:
            del events[1::2]
        events.append(Event(time, kind, facts=facts, history=history))

    def has_ended(self, stream: str) -> bool:
        """Whether its process has been over for so long that nothing more can come."""
        process = self.streams[stream].process if stream in self.streams else None
        if process is None or process.ended is None:
            return False
        return process.reported_exit or max(other.last_seen for other in self._processes[:8]) > process.ended + 5

    def feed(self, stream: str, lines: Iterable[bytes], clock_offset: float = 0.0, remote: bool = False) -> None:
        """Records of the probe named `stream`. `clock_offset` brings its host's Unix time to ours."""
        try:
            for record in map(decode, lines):
                if isinstance(record, wire.Hello):
                    self._open_stream(stream, record, clock_offset, remote)
                elif record is None or stream not in self.streams or not self._add(self.streams[stream], record):
                    self.note_gap(_DAMAGED)
        except Exception:
            self.note_gap(_LOST)
            raise

    def feed_tally(self, stream: str, data: bytes) -> None:
        if stream in self.streams:
            self.streams[stream].add_tally(data)

    def build(self, job: Job, host: Host, root_pid: int | None) -> Run:
        wall_s, width = job.wall_s, bucket_width(job.wall_s)
        streams, submissions = list(self.streams.values()), self._traffic.submissions(width)
        submitters = {entry.process for entry in submissions}
        roles = process_roles(self._processes, streams, submitters, root_pid)
        no_workers = side_roles(streams, submissions, wall_s)
        for stream, role in no_workers.items():
            roles[stream.process.index] = role
        processes = [
            process.build(role, host.name, wall_s, width, was_ended_on_purpose(process, self._by_pid))
            for process, role in zip(self._processes, roles, strict=True)
        ]
        uses_joblib = any(entry.api == "Parallel" for entry in submissions)
        lanes = Lanes(streams, wall_s, width, uses_joblib, no_workers)
        workers = list(lanes.workers.values())
        indexes = {totals: index for index, totals in enumerate(lanes.workers)}
        unfinished = [task for stream in streams for task in stream.running.values()]
        place_of = partial(self._traffic.place_of, targets={stream.role.task for stream in streams if stream.role})
        no_tasks = {stream.role.task for stream in no_workers if stream.role}
        groups, tasks, parts = self.tasks.build(unfinished, indexes, place_of, wall_s, width, no_tasks)
        worker_processes = {worker.process for worker in workers if not worker.is_thread}
        run = Run(
            job=job,
            bucket_s=width,
            revision=REVISION,
            hosts=self._hosts.beside(host, is_used=any(totals.host is None for totals in self._processes)),
            engines=sorted({worker.engine for worker in workers}),
            processes=processes,
            workers=workers,
            threads=lanes.other_threads(),
            frames=[self._sources.locate(place) for place in self.stacks.frames],
            stacks=list(self.stacks.stacks),
            groups=groups,
            tasks=tasks,
            task_errors=self._errors.build(width),
            submissions=submissions,
            payloads=self._traffic.payloads(worker_processes, {group.name: group.place for group in groups}, width),
            consumers=self._consumers.build(width),
            gauges=self._gauges.series(width),
            loops=self._loops.build(width),
            gaps=list(self._gaps),
            containers=self._containers.build(self._sources.locate),
        )
        for index in worker_processes:
            if processes[index].role == "other":
                processes[index].role = "worker"
        self._operations.add_to(run, parts)
        self._programs.add_to(run)
        restate_idle_loops(run)
        restate_full_pipes(run)
        # With no spool, that is the reason, and it has a gap of its own.
        if not any(gap.kind in ("no-spool", "spool-deleted") for gap in run.gaps):
            run.gaps += unprobed.unprobed_gaps(processes, self.unprobed_reasons)
        run.events = self._events_of(run)
        for amend in self.amendments:
            amend(run)
        placed: list[Submission | Payload | TaskGroup | TaskErrors]
        placed = [*run.submissions, *run.payloads, *run.groups, *run.task_errors]
        for entry in placed:  # A task that was sent by value may hand out work itself.
            entry.place = entry.place and self._sources.locate(entry.place)
        for operation in run.operations:
            operation.place = self._sources.locate(operation.place)
        sites = [entry.place for entry in placed if entry.place]
        sites += [place for each in run.consumers for place in (each.place, each.made_at) if place]
        sites += [operation.place for operation in run.operations]
        cited = [*sites, *(place for place in run.frames if place.user), *self._loops.places()]
        run.sources = self._sources.cite(cited)
        run.excerpts = self._sources.excerpts(cited)
        return run

    def _events_of(self, run: Run) -> list[Event]:
        addresses = {worker.address: index for index, worker in enumerate(run.workers) if worker.address}
        noted = [event for kind in self._events.values() for event in kind if event.time <= run.job.wall_s]
        events = []
        for event in sorted(noted, key=lambda event: event.time):
            worker, facts = addresses.get(str(event.facts.get("address"))), event.facts
            if event.kind == "worker-lost":
                facts = self._departures.explain(event.time, facts)
                # On SIGTERM, `dask worker --no-nanny` exits in good order without a word to its scheduler.
                if worker is not None and self._processes[run.workers[worker].process].reported_exit:
                    facts["closed_cleanly"] = True
            events.append(Event(event.time, event.kind, worker, facts, event.history))
        return events

    def _process(self, host: str | None, pid: int, start: float) -> ProcessTotals:
        known = self._by_pid.get((host, pid))
        if known is None or (known.ended is not None and start > known.ended + 1):
            known = self._by_pid[host, pid] = ProcessTotals(len(self._processes), host, pid, start)
            self._processes.append(known)
        return known

    def _child(self, parent: ProcessTotals, pid: int | None, time: float) -> ProcessTotals:
        """However long ago it ended: its pid is not used again before the parent has collected it."""
        known = self._by_pid.get((parent.host, pid or 0))
        return known or self._process(parent.host, pid or 0, time if time < 1e8 else 0.0)

    def _open_stream(self, name: str, hello: wire.Hello, clock_offset: float, remote: bool) -> None:
        now = min(hello.time + clock_offset - self.started_at, 1e8)
        # The spool may be on a shared file system, and a worker that the job started may report over the network.
        child = self._by_pid.get((None, hello.pid))
        remote = hello.host not in ("", host_name()) or (remote and not (child and child.start > 0))
        process = self._process(hello.host if remote else None, hello.pid, now - hello.age)
        if process.python is None:
            process.start = process.start if hello.late and child is process else max(now - hello.age, 0.0)
        process.python, process.parent_pid, process.late = hello.python, hello.parent, hello.late
        process.last_seen = max(process.last_seen, now)
        process.role = "helper" if hello.helper else None
        self.streams[name] = Stream(hello, now - hello.clock, process, self.stacks, self.tasks)

    def _add(self, stream: Stream, record: wire.AnyRecord) -> bool:
        process = stream.process
        match record:
            case wire.Window():
                if not is_plausible(record.start + stream.offset, record.end + stream.offset):
                    return False
                self._add_window(stream, record)
            case wire.BriefLife():
                role = stream.role
                return role is not None and self._add(stream, window_of_brief_life(record, role, stream.hello.clock))
            case wire.Role() as role:
                stream.take_role(role)
                process.role, process.name, process.start_method = role.role, role.name, role.start_method
                process.is_managed = role.role == "worker" and role.task is None
            case wire.End() as ending:
                process.reported_exit = True
                process.end_at(ending.time + stream.offset)
                process.peak_rss = max(process.peak_rss, ending.peak_rss or 0)
            case wire.ChildEnding(time=time, pid=pid):
                time += stream.offset
                self._child(process, pid, time).asked_to_end = time
            case wire.ChildExit(time=time, pid=pid, code=code):
                time += stream.offset
                child = self._child(process, pid, time)
                child.exit_code = code
                child.end_at(time)
            case wire.TrafficSums():
                self._traffic.add(process.index, stream.offset, record, stream.heard_until, stream.heard_until)
            case wire.ProgramRun():
                return self._programs.add(process.index, record, stream.offset)
            case wire.TaskErrors():
                return self._errors.add(record, stream.offset)
            case wire.Event(time=time, name=kind, facts=facts):
                self.note_event(kind, time + stream.offset, facts)
            case wire.Unsampled(reason=reason):
                unseen = "which lines the job's threads ran or waited at, and its loops"
                self.note_gap(Gap("no-stacks", f"{unseen}: {_WHY_UNSAMPLED[reason]}"))
            case wire.Fault(part=part, error=error):
                process.probe_failed = True
                text = f"diagnose's {part} failed inside the job ({error}); the job went on."
                self.note_gap(Gap("probe-fault", f"{text} What that part measures is incomplete."))
            case _:
                self._loops.feed(process.index, record, self.started_at, stream.last_window)
        return True

    def _add_window(self, stream: Stream, window: wire.Window) -> None:
        start, end = window.start + stream.offset, window.end + stream.offset
        stream.add(window)
        self._traffic.add(stream.process.index, stream.offset, window, start, end)
        for file, _, _, user in window.frames:
            if user:
                self._sources.read(file)
        for entry in window.built_layers:
            self._sources.read(entry.place[0])
        self._operations.add(window)
        self._containers.add(window.containers)
        self._consumers.add(stream.process.index, window.consumers, start, end)
        self._gauges.add(start, end, window.gauges)
        for scheduler in window.dask_schedulers:
            self.schedulers[scheduler.id] = scheduler.workers
            if scheduler.pile_up:
                self.note_event("pile-up", end, scheduler.pile_up)
        host = stream.process.host
        if host and window.allowance:
            self._hosts.note(host, window.allowance)
