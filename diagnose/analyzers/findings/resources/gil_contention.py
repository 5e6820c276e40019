"""Threads wait for the GIL."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.causes.spinning import SPINNING_FIX, Spin, spinning, waking_s
from diagnose.analyzers.attribution.losses import USUAL_GIL_WAIT
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.words import counted, percent, seconds

ENTRY = Entry(
    id="gil-contention",
    order=7,
    gist="threads take turns instead of running together",
    meaning="Within one process only one thread at a time runs Python code; the rule is called the GIL. Threads help "
    "while they wait, or inside NumPy and the like, but not in plain Python.",
    recognised="Threads in a task are off their core, at Python code, while another thread of the process runs. "
    "Or the main thread asks in a tight loop whether tasks that sleep or read are done.",
    needs=("gil_wait",),
    per_stage=True,
)


def find(view: View) -> Iterator[Finding]:
    if view.uses_threads and (spin := spinning(view)) and spin.cpu_s > view.total("compute"):
        yield _spinning_driver(view, spin)
        return
    waited, computed = view.total("gil_wait"), view.total("compute")
    if not waited or not view.uses_threads:
        return
    share = waited / (waited + computed)
    evidence = [
        f"Threads spent {seconds(waited)}, {percent(share)} of their working time, waiting "
        "for their turn: within one process, only one thread at a time can run Python code "
        "(the rule is called the GIL).",
        f"So {counted(view.peak_lanes, 'thread')} did the work of {view.peak_lanes * (1 - share):.1f}.",
    ]
    remedy = Remedy("use-processes", "gil", hottest_line(view, "compute", "gil_wait"), round(view.parallelism))
    prose = (
        "Use processes in place of threads: each has a GIL of its own. The lines that run the tasks must then stand "
        'below `if __name__ == "__main__":`.'
    )
    advice = advise(view.engine, prose, remedy)
    title, minor = "Threads take turns instead of running together", waited <= USUAL_GIL_WAIT * computed
    yield ENTRY.loss(view, view.losses.series("gil"), remedy, title, evidence, advice, minor)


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
