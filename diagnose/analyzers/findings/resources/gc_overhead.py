"""Time in Python's garbage collector."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.memory.collector import Burden, burdens
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.place import Place

ENTRY = Entry(
    id="gc-overhead",
    order=21,
    gist="the garbage collector holds a large share of the time",
    meaning="Python's garbage collector looks through the objects of a process for those that only refer to each "
    "other, and the whole process stands still meanwhile. It starts by itself whenever many new objects have been "
    "made, and whenever `gc.collect()` is called. The more objects there are, the longer it takes.",
    recognised="Every collection is timed, in workers, the main process and a scheduler. Its time counts as far as "
    "it holds up the job.",
    fix="Do not call `gc.collect()` for every task. Where many objects are made and kept, call "
    "`gc.set_threshold(100_000)`. Call `gc.freeze()` once long-lived data is loaded.",
    needs=("probe",),
    since_revision=2,
    on_any_machine=True,
)

THRESHOLD = 100_000  # A hundred times Python's own. So many small objects take about 10 MB.
_RAISED = 10_000  # Well above the default of any Python.
_MOSTLY = 0.5
_RAISE = f"import gc; gc.set_threshold({THRESHOLD:_})"


def find(view: View) -> Iterator[Finding]:
    every = burdens(view)
    # The workers share one fix. A main process or a scheduler has its own.
    sides = [[each for each in every if each.has_lanes], *([each] for each in every if not each.has_lanes)]
    blamed = max(sides, key=lambda side: sum(each.lost.sum() for each in side))
    lost = np.minimum(sum((each.lost for each in blamed), np.zeros(view.n)), view.widths)
    if not lost.any():
        return
    place, is_explicit = _trigger(view, blamed)
    why, advice, remedy = (_explicit if is_explicit else _automatic)(view, blamed, place)
    remedy = replace(remedy, saves_s=float(lost.sum()))
    title, evidence = "The garbage collector takes much of the time", [_time_spent(blamed), why]
    # What is left after the safe fix is only worth a note.
    yield ENTRY.loss(view, lost, remedy, title, evidence, advice, minor=remedy.action == "pause-gc")


def _trigger(view: View, blamed: list[Burden]) -> tuple[Place | None, bool]:
    """The line that sets off most of the collector's time, and whether it asks for it."""
    is_explicit = sum(each.gc.explicit_cpu_s for each in blamed) > _MOSTLY * sum(each.gc.cpu_s for each in blamed)
    lines = [line for each in blamed for line in each.gc.lines]
    # A call that comes just when a collection is due anyway was counted as automatic.
    heaviest = Totals.of((line.place, line.seconds) for line in lines).most_common(1)
    if heaviest and _calls_collect(view, heaviest[0][0]):
        return heaviest[0][0], True
    alike = Totals.of((line.place, line.seconds) for line in lines if line.explicit == is_explicit)
    if alike:
        return alike.most_common(1)[0][0], is_explicit
    has_own_code = blamed[0].has_lanes or not view.run.workers
    return hottest_line(view, "compute") if has_own_code else None, is_explicit


def _calls_collect(view: View, place: Place | None) -> bool:
    return "gc.collect(" in view.source(place) or view.source(place).startswith("collect(")


def _function_around(view: View, place: Place | None) -> str:
    """Before Python 3.12 a comprehension is a function of its own."""
    if place and not place.function.startswith("<"):
        return place.function
    statement = statement_at(view.run, place)
    return statement.function.name if statement and statement.function else ""


def _time_spent(blamed: list[Burden]) -> str:
    process = blamed[0].process
    who, whose = "The main process", "its"
    if blamed[0].has_lanes:
        who, whose = "The workers", "their"
    elif process.role == "scheduler":
        who = "The scheduler"
    total_s, cpu_s = sum(each.gc.seconds for each in blamed), sum(each.gc.cpu_s for each in blamed)
    share = cpu_s / max(sum(each.process.cpu_s or 0.0 for each in blamed), cpu_s)
    return f"{who} spent {seconds(total_s)} in Python's garbage collector, {percent(share)} of {whose} CPU time."


def _explicit(view: View, blamed: list[Burden], place: Place | None) -> tuple[str, str, Remedy]:
    calls = max(sum(each.gc.explicit_count for each in blamed), 1)
    each_s = sum(each.gc.explicit_cpu_s for each in blamed) / calls
    how = f"{counted(calls, 'time')}, and each call looks through every object of the process for {seconds(each_s)}."
    if _calls_collect(view, place):
        advice = (
            "Delete this call: Python frees objects as soon as they are no longer used, and runs the collector by "
            "itself when needed. If you must keep it, call `gc.freeze()` once after loading your long-lived data, "
            "so that it is skipped."
        )
        return f"`gc.collect()` was called {how}", advice, Remedy("drop-collect", "gc", place)
    where = "in each worker" if blamed[0].has_lanes else "in this process"
    advice = (
        f"Once your imports and long-lived data are loaded, run this {where}, so that they are skipped:\n"
        "import gc; gc.freeze()"
    )
    caller = "A library that this line uses" if place else "A library"
    remedy = Remedy("freeze-gc", "gc", place or view.main_place)
    return f"{caller} called `gc.collect()` {how}", advice, remedy


def _maker(view: View, place: Place | None) -> str:
    if place:
        return "this line"
    return "handling the tasks and their results" if view.run.workers else "the job"


def _automatic(view: View, blamed: list[Burden], place: Place | None) -> tuple[str, str, Remedy]:
    runs = counted(sum(each.gc.count - each.gc.explicit_count for each in blamed), "time")
    freed = sum(each.gc.freed for each in blamed)
    maker = _maker(view, place)
    why = f"It started by itself {runs}, because {maker} makes so many objects, and freed {freed:,} of them."
    if blamed[0].gc.threshold >= _RAISED:
        advice = (
            "Its threshold is high already. If the objects form no cycles, call `gc.disable()` while they are made."
        )
        return why, advice, Remedy("pause-gc", "gc", place or view.main_place)
    if blamed[0].process.role == "scheduler":
        advice = f"Let it start less often in the scheduler:\n{view.engine.code.get('scheduler-gc', _RAISE)}"
        remedy = Remedy("raise-gc-threshold", "gc", view.main_place, THRESHOLD, setting="scheduler")
        return why, advice, remedy
    if function := _function_around(view, place):
        where = f"at the start of `{function}`"
    elif blamed[0].has_lanes and not (place and place.function == "<module>"):
        where = "at the start of the function that the workers run"
    else:
        where = "at the top of the script"
    advice = f"Let it start less often. Put this {where}:\n{_RAISE}"
    return why, advice, Remedy("raise-gc-threshold", "gc", place or view.main_place, THRESHOLD)
