"""A pool whose work comes from a few threads, each of which waits for one result at a time."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted

_CALLERS_PER_LANE = 2  # One has a task running, and one has the next ready.


def too_few_callers(view: View, lost: Array) -> Slip | None:
    nesting = view.nesting
    if not (nesting and nesting.is_shared and view.is_work_inside):
        return None
    callers, inner = len(nesting.outer_workers), view.groups[0]
    outer = view.run.groups[nesting.outer_tasks[0].group]
    if callers >= view.main_lanes or outer.count < _CALLERS_PER_LANE * view.main_lanes:
        return None
    evidence = (
        f"`{outer.name}` runs in {counted(callers, 'thread')}, and waits for `{inner.name}` each time. So the pool "
        f"that runs `{inner.name}` gets too little for its {view.main_lanes} workers."
    )
    wanted = _CALLERS_PER_LANE * view.main_lanes
    advice = f"Give the pool of this line {wanted} threads, if calls of `{outer.name}` may run side by side."
    remedy = Remedy("more-callers", "rounds", outer.place, wanted)
    return Slip(lost, remedy, "Too few threads feed a pool", [evidence], advice)
