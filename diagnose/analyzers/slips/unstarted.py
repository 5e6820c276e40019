"""`run()` where `start()` was meant: the main process then does the work itself."""

import ast
from itertools import pairwise

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import is_engine_code
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place

_FEW_WAITS = 4  # They need no core. How many the loop has is not known.


def run_in_place_of_start(view: View) -> Slip | None:
    if view.cores < 2 or view.run.workers:
        return None
    by_line = _held_in_run(view)
    place = max(by_line, key=lambda line: float(by_line[line].sum()), default=None)
    statement = statement_at(view.run, place)
    call = statement.call("run") if statement else None
    if not (place and statement and call and statement.repeats(call.node)) or call.node.args:
        return None
    held = by_line[place]
    at_once = max(view.cores, _FEW_WAITS) if view.waits_more_than_computes else view.cores
    lost = held * (1 - 1 / at_once)
    evidence = (
        f"`{call.callee}()` starts nothing: it does the work at once, in the main process. So the calls ran one after "
        f"another, for {seconds(float(held.sum()))}."
    )
    advice = f"Call `start()`, and `join()` each one in a second loop:\n{call.with_name('start')}"
    remedy = Remedy("call-start", "driver-work", place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "`run()` is called in place of `start()`", [evidence], advice)


def _held_in_run(view: View) -> dict[Place, Array]:
    """By the user's line that calls the `run` of a process or a thread."""
    held: dict[Place, Array] = {}
    for sample in (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io")):
        stack = view.stack(sample.stack)
        for depth, (line, called) in enumerate(pairwise(stack)):
            if not line.user or called.function != "run":
                continue
            has_target = is_engine_code(called) and any(place.user for place in stack[depth + 2 : depth + 3])
            if has_target or _gains_by_start(view, called, is_waiting=sample.state == "io"):
                held[line] = held.get(line, 0.0) + over_time(view, sample)
                break
    return held


def _gains_by_start(view: View, in_run: Place, is_waiting: bool) -> bool:
    """For a class of the user's with a `run` of its own. Threads that compute would only take turns."""
    statement = statement_at(view.run, in_run) if in_run.user else None
    ancestors = statement.excerpt.ancestors(statement.node) if statement else ()
    classes = (node for node in ancestors if isinstance(node, ast.ClassDef))
    bases = {last_name(base) for each in classes for base in each.bases}
    return "Process" in bases or (is_waiting and "Thread" in bases)
