"""Threads wait for the GIL."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.causes.spinning import SPINNING_FIX, Spin, spinning, waking_s
from diagnose.analyzers.attribution.losses import USUAL_GIL_WAIT
from diagnose.analyzers.attribution.passing import too_much_to_pass
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import spinning_workers
from diagnose.analyzers.timeline.stacks import hottest_line, seconds_by_line
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.place import Place

ENTRY = Entry(
    id="gil-contention",
    order=7,
    gist="threads take turns instead of running together",
    meaning="Within one process only one thread at a time runs Python code; the rule is called the GIL. Threads help "
    "while they wait, or inside NumPy and the like, but not in plain Python.",
    recognised="Threads in a task are off their core, at Python code or at the end of a read or a sleep, while "
    "another thread of the process runs. Or the main thread asks in a tight loop whether "
    "tasks that sleep or read are done, or idle threads ask an empty queue in such a loop.",
    needs=("gil_wait",),
    per_stage=True,
)

_HARDLY = 0.1  # Of what the hottest line computes.
_WORTH_MOVING_DATA = 0.5  # Waits per second of computing. Processes would lose about as much to large results.
_SOME_WAITING = 0.3  # Beside computing. Less is within the error of the ledger, among threads that take turns.


def find(view: View) -> Iterator[Finding]:
    if view.uses_threads and (spin := spinning(view)) and spin.cpu_s > view.total("compute"):
        yield _spinning_driver(view, spin)
        return
    if view.uses_threads and (slip := spinning_workers(view)):
        yield ENTRY.loss(view, *slip)
        return
    waited, computed = view.total("gil_wait"), view.total("compute")
    if not waited or not view.uses_threads or view.has_one_task_throughout:
        return
    share = waited / (waited + computed)
    at_work = view.peak_lanes * computed / (waited + computed + view.total("io"))
    evidence = [
        f"Threads spent {seconds(waited)}, {percent(share)} of their working time, waiting "
        "for their turn: within one process, only one thread at a time can run Python code "
        "(the rule is called the GIL).",
        f"So {counted(view.peak_lanes, 'thread')} did the work of {at_work:.1f}.",
    ]
    remedy = Remedy("use-processes", "gil", _holding_line(view), _processes(view))
    prose = (
        "Use processes in place of threads: each has a GIL of its own. The lines that run the tasks must then stand "
        'below `if __name__ == "__main__":`.'
    )
    advice = advise(view.engine, prose, remedy)
    title = "Threads take turns instead of running together"
    minor = waited <= (_WORTH_MOVING_DATA if too_much_to_pass(view) else USUAL_GIL_WAIT) * computed
    yield ENTRY.loss(view, view.losses.series("gil"), remedy, title, evidence, advice, minor)


def _processes(view: View) -> int:
    """One for each core, and as many more as keep the tasks' reads and sleeps as well hidden as they are."""
    waiting = view.total("io") / max(view.total("compute"), 1e-9)
    wanted = view.parallelism * (1 + waiting) if waiting > _SOME_WAITING else view.parallelism
    return min(round(wanted), max(view.peak_lanes, round(view.parallelism)))


def _holding_line(view: View) -> Place | None:
    """Threads mostly wait at the code that keeps the GIL. One that only reads or sleeps waits for another's code."""
    place = hottest_line(view, "compute", "gil_wait")
    computed = seconds_by_line(view, view.lane_owners, "compute")
    if place and computed[place] < _HARDLY * max(computed.values(), default=0.0):
        return hottest_line(view, "compute")
    return place


def _spinning_driver(view: View, spin: Spin) -> Finding:
    evidence = [
        f"The main thread asks `{spin.question.callee}()` again and again, with no pause, and so kept the GIL for "
        f"{seconds(spin.cpu_s)}.",
        f"Each of the {counted(view.task_count, 'task')} then waits about 5 ms for its turn whenever a read or a "
        "sleep has ended.",
    ]
    lost = view.states["io"] * waking_s(view) / max(view.total("io"), 1e-9) + view.losses.series("gil")
    remedy = Remedy("stop-spinning", "spinning", spin.place, saves_s=float(lost.sum()))
    return ENTRY.loss(view, lost, remedy, "The main thread spins while it waits", evidence, SPINNING_FIX)
