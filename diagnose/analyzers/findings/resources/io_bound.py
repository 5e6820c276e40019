"""Tasks mostly wait on disk, network or sleep."""

from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.advice.overlapping import THREADS, in_threads, may_wait_in_a_loop, waiting_loop
from diagnose.analyzers.attribution.causes.early_joins import early_join
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import is_chain
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import hottest_line, short
from diagnose.analyzers.words import counted, percent, seconds

ENTRY = Entry(
    id="io-bound",
    order=14,
    gist="tasks mostly wait on disk, network or sleep",
    meaning="A waiting task needs no core, so one worker for each core is too few: many more could wait at once.",
    recognised="Tasks are blocked in reads, writes or sleeps for most of their time. With more than two threads for "
    "each core already, it is a note. Where more workers would find no task to run, the advice is for the loop, the "
    "chunks or the calls that keep the waits apart.",
    needs=("io",),
    per_stage=True,
    if_no_gain=lambda view, finding: _widen(view, finding),
)

_LANES_PER_CORE = 2  # With more than this, the job overlaps its waits on purpose.
_CALLS_OF_A_LOOP = 4  # Fewer calls from one line are steps of the job.
_IDLE_SHARE = 0.2  # Of the time. Then `starvation` tells how to get more tasks, and more workers come after that.
_MOSTLY = 0.5  # With less waiting, more threads would mainly fight for the cores.


def find(view: View) -> Iterator[Finding]:
    waited, lost = view.total("io"), view.losses.series("io")
    if not lost.any() or view.early_call or early_join(view):  # That is why the waits come one by one.
        return
    lost = lost * max(1 - _programs_cpu_s(view) / max(waited, 1e-9), 0.0)
    share = waited / max(waited + view.total("compute"), 1e-9)
    lanes = view.peak_lanes
    who, whose = ("Tasks", "their") if view.run.workers else ("The job", "its")
    evidence = [
        f"{who} spent {seconds(waited)}, {percent(share)} of {whose} time, waiting on disk, network or sleep, "
        f"with at most {counted(lanes, 'wait')} under way at once."
    ]
    wanted, workers = lanes * THREADS, max(min(len(view.run.workers), lanes), 1)
    remedy = Remedy("more-threads", "io", hottest_line(view, "io"), wanted)
    prose = "Waiting needs no core, so let more threads wait at once, if the disk or server can take it."
    advice = advise(view.engine, prose, remedy, workers=workers, threads=wanted // workers)
    title = f"{who} {'wait' if view.run.workers else 'waits'} on disk, network or sleep"
    yield ENTRY.loss(
        view, lost, remedy, title, evidence, advice, lanes > _LANES_PER_CORE * view.cores or share < _MOSTLY
    )


def _widen(view: View, finding: Finding) -> None:
    """More workers would have no task to run."""
    if not (view.groups and finding.remedy) or view.shape.narrow.sum() > _IDLE_SHARE * view.wall_s:
        return
    group, remedy = view.groups[0], finding.remedy
    with_more_tasks = replace(remedy, action="more-tasks-and-threads", saves_s=finding.lost_s * (1 - 1 / THREADS))
    calls = max((entry.calls for entry in view.submissions if entry.place == group.place), default=0)
    handout = handout_at(view, group.place)
    is_chained = is_chain(view, THREADS * view.peak_lanes)
    if loop := waiting_loop(view):
        why = "each task makes its waits one after another, and no other task is ready"
        advice = in_threads(view, loop)
        finding.advice, finding.remedy = "\n".join([advice.prose, *advice.code]), advice.remedy
    elif handout and handout.method.batch and group.items >= THREADS * group.count:
        why = f"the {counted(group.items, 'item')} are sent in only {counted(group.count, 'chunk')}"
        line = handout.call.with_keyword(handout.method.batch, 1, handout.method.batch_position)
        finding.advice, finding.remedy = f"Send the items one by one, too. {finding.advice}\n{line}", with_more_tasks
    elif group.place and calls >= _CALLS_OF_A_LOOP and group.count > view.peak_lanes and not is_chained:
        why = f"{short(group.place)} hands out only a few tasks, and waits for them before it sends more"
        first = "If no pass of that loop needs the one before, hand out the work of all passes before you wait for any."
        finding.advice, finding.remedy = f"{first} {finding.advice}", with_more_tasks
    elif may_wait_in_a_loop(view) and not is_chained:
        why = "the work came as only " + counted(group.count, f"`{group.name}` task")
        first = f"Cut the work into at least {remedy.value} tasks that do not need each other."
        finding.advice, finding.remedy = f"{first} {finding.advice}", with_more_tasks
    else:
        finding.severity = "note"  # No wait could start sooner, and a note that saves nothing is left out.
        return
    finding.evidence.append(f"More workers alone would gain nothing: {why}.")


def _programs_cpu_s(view: View) -> float:
    """A task that waits for a program that it started keeps a core busy through that program."""
    seen = sum(process.cpu_s or 0.0 for process in view.run.processes if process.role == "other")
    waiting = sum(
        sample.seconds
        for owner in view.lane_owners
        for sample in owner.samples
        if sample.state == "io" and any(place.file.endswith("subprocess.py") for place in view.stack(sample.stack))
    )
    # Brief programs come and go between two looks, but the machine's own counter has their time.
    unowned = sum(host.busy_s or 0.0 for host in view.run.hosts) - float(view.cpu.sum()) + seen
    return max(seen, min(waiting, unowned))
