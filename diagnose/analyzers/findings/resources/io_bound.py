"""Tasks mostly wait on disk, network or sleep."""

from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.advice.overlapping import THREADS, waits_once
from diagnose.analyzers.attribution.causes.spinning import spinning, waking_s
from diagnose.analyzers.attribution.pipelines.programs import busy_program
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.resources._narrow_waits import widen
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import needless_wait, pauses_to_retry, run_in_place_of_start
from diagnose.analyzers.timeline.own_threads import only_keep_time
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import STATES

ENTRY = Entry(
    id="io-bound",
    order=14,
    gist="tasks mostly wait on disk, network or sleep",
    meaning="A waiting task needs no core, so one worker for each core is too few: many more could wait at once.",
    recognised="Tasks are blocked in reads, writes or sleeps for most of their time. With more than two threads for "
    "each core already, it is a note. Where more workers would find no task to run, the advice is for the loop, the "
    "chunks or the calls that keep the waits apart. Pauses between the tries of a call that fails are named as such.",
    needs=("io",),
    per_stage=True,
    if_no_gain=widen,
)

_LANES_PER_CORE = 2  # With more than this, the job overlaps its waits on purpose.
_MOSTLY = 0.5  # With less waiting, more threads would mainly fight for the cores.
_HARDLY = 0.1  # Of the run. A thread that starts a program itself has that program's computing as its own.


def find(view: View) -> Iterator[Finding]:
    waited, lost = view.total("io"), view.losses.series("io")
    if not lost.any() or view.early_call or view.early_join or run_in_place_of_start(view):
        return  # That is why the waits come one by one.
    if view.has_one_task_throughout or _is_beside_the_work(view) or only_keep_time(view):
        return
    if waking_s(view) > _MOSTLY * waited / view.peak_lanes and spinning(view):  # They mostly wait for the GIL.
        return
    lost = lost * max(1 - _programs_busy_s(view) / max(waited, 1e-9), 0.0)
    share = waited / max(waited + view.total("compute"), 1e-9)
    lanes, place = _waiting_lanes(view), hottest_line(view, "io")
    if slip := pauses_to_retry(view) or needless_wait(view, place, lost):
        yield ENTRY.loss(view, *slip)
        return
    if not view.run.workers and waits_once(view):
        return  # No other thread could take a part of it.
    who, whose = ("Tasks", "their") if view.run.workers else ("The job", "its")
    evidence = [
        f"{who} spent {seconds(waited)}, {percent(share)} of {whose} time, waiting on disk, network or sleep, "
        f"with at most {counted(lanes, 'wait')} under way at once."
    ]
    if view.executor_size >= lanes * THREADS and view.shape.narrow.sum() > _MOSTLY * lost.sum():
        return  # The threads are there. `starvation` tells why they get no tasks.
    wanted, workers = lanes * THREADS, max(min(len(view.run.workers), lanes), 1)
    remedy = Remedy("more-threads", "io", place, wanted)
    if view.pools_at_once > 1:  # The advice gives the size of each pool, which the replay would take for all.
        remedy = replace(remedy, saves_s=float(lost.sum()) * (1 - 1 / THREADS))
    prose = "Waiting needs no core, so let more threads wait at once, if the disk or server can take it."
    advice = advise(view.engine, prose, remedy, workers=workers, threads=wanted // workers)
    title = f"{who} {'wait' if view.run.workers else 'waits'} on disk, network or sleep"
    yield ENTRY.loss(
        view, lost, remedy, title, evidence, advice, lanes > _LANES_PER_CORE * view.cores or share < _MOSTLY
    )


def _waiting_lanes(view: View) -> int:
    """Processes beside a pool of threads do not count, if they only compute or wait for those threads."""
    if view.nesting:
        return view.main_lanes
    threads = [worker for worker in view.run.workers if worker.is_thread]
    waited = view.state_of(threads, "io")
    if len(threads) == len(view.run.workers) or waited.sum() < (1 - _HARDLY) * view.total("io"):
        return view.peak_lanes
    alive = view.state_of(threads, *STATES) / view.widths
    return max(round(float(alive @ waited / max(waited.sum(), 1e-9))), 1)


def _is_beside_the_work(view: View) -> bool:
    """Whether the main process or its program does the job, and would end no sooner if the workers waited less."""
    if view.driver_does_the_work:
        return not spinning(view)
    if busy_program(view):
        return True
    only_read_output = view.run.workers and not view.engine.has_tasks and view.total("compute") < _HARDLY * view.wall_s
    return bool(only_read_output) and view.others_cpu_s * view.others_slowdown > _MOSTLY * view.wall_s


def _programs_busy_s(view: View) -> float:
    """A task that waits for a program that it started uses a core, or waits for one, through that program."""
    seen = view.others_cpu_s
    waiting = sum(
        sample.seconds
        for owner in view.lane_owners
        for sample in owner.samples
        if sample.state == "io" and any(place.file.endswith("subprocess.py") for place in view.stack(sample.stack))
    )
    # Brief programs come and go between two looks, but the machine's own counter has their time.
    unowned = sum(host.busy_s or 0.0 for host in view.run.hosts) - float(view.cpu.sum()) + seen
    queued = view.unlisted_cpu_s * (view.others_slowdown - 1)
    return max(seen + queued, min(waiting, unowned))
