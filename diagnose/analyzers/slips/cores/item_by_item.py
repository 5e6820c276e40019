"""Threads on a queue that get one item at a time. No hook sees such a queue, so the loop is known by its source."""

from diagnose.analyzers.attribution.causes.held_gil import is_plain_python
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.early_joins import ONLY_WITHOUT_GIL, lost_one_by_one
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.words import counted

_ONE_LANE = 1.2  # Busy at once. Samples see one item end and the next begin only roughly.
_MOSTLY = 0.5


def fed_one_by_one(view: View) -> Slip | None:
    """Not for threads that run plain Python, which would go on taking turns."""
    is_narrow = view.peak_lanes > 1 and view.busy_lanes.sum() < _ONE_LANE * view.wall_s
    if view.engine.has_tasks or not is_narrow:
        return None
    could_overlap_s = view.total("io") + view.total("compute") * (view.cores > 1 and not is_plain_python(view))
    if could_overlap_s < _MOSTLY * view.wall_s:
        return None
    for place, seconds in seconds_by_line(view, view.drivers, "queue_wait").most_common(1):
        wait = statement_at(view.run, place)
        if not (wait and wait.loops and wait.call("join", "get") and seconds > _MOSTLY * view.wall_s):
            continue
        puts = (wait.holding(call) for call in calls_in(wait.loops[0].node) if called_name(call) == "put")
        if put := next((each for each in puts if each.loops[:1] == wait.loops[:1]), None):
            lost = lost_one_by_one(view, view.peak_lanes)
            evidence = [
                f"The loop waits for each item to be done before it puts the next, so only 1 of "
                f"{counted(view.peak_lanes, 'thread')} has work."
            ]
            if not view.waits_more_than_computes:
                evidence.append(ONLY_WITHOUT_GIL)
            remedy = Remedy("submit-together", "rounds", put.place, saves_s=float(lost.sum()))
            advice = "Put all the items on the queue first, and wait afterwards."
            return Slip(lost, remedy, "Workers get too little to do at a time", evidence, advice)
    return None
