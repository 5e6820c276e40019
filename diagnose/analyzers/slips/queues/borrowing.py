"""Tasks that borrow a connection, a device or the like from a queue that holds too few."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import calls_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line, time_at
from diagnose.analyzers.words import percent, seconds

_LEAST_SHARE = 0.3  # Of the workers' time.


def waits_to_borrow(view: View) -> Slip | None:
    """The ledger takes this for a wait for work. What a task puts back is no work."""
    waits = seconds_by_line(view, view.run.workers, "queue_wait").most_common(1)
    statement = statement_at(view.run, waits[0][0]) if waits else None
    taking = statement.call("get") if statement else None
    if not (statement and statement.function and taking and statement.target.isidentifier()):
        return None
    giving_back = f"{taking.receiver}.put({statement.target})"
    (place, waited_s), lanes_s = waits[0], float(view.lanes.sum())
    is_borrowed = giving_back in map(ast.unparse, calls_in(statement.function)) and not statement.loops
    if not is_borrowed or waited_s < _LEAST_SHARE * lanes_s:
        return None
    lost = time_at(view, place) / view.peak_lanes
    evidence = (
        f"Workers spent {seconds(waited_s)}, {percent(waited_s / lanes_s)} of their time, waiting at this line for "
        f"another task to put a `{statement.target}` back."
    )
    advice = (
        f"If you can have more of them, put {view.peak_lanes} on `{taking.receiver}`, one for each worker. Else take "
        "one only for the step that needs it, and put it back at once."
    )
    remedy = Remedy("lend-more", "lock", place)
    return Slip(lost, remedy, f"Workers queue up for `{taking.receiver}`", [evidence], advice)
