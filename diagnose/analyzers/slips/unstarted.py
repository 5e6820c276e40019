"""`run()` where `start()` was meant: the main process then does the work itself."""

from itertools import pairwise

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import is_engine_code
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place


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
    lost = held * (1 - 1 / view.cores)
    evidence = (
        f"`{call.callee}()` starts nothing: it does the work at once, in the main process. So the calls ran one after "
        f"another, for {seconds(float(held.sum()))}."
    )
    advice = f"Call `start()`, and `join()` each one in a second loop:\n{call.with_name('start')}"
    remedy = Remedy("call-start", "driver-work", place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "`run()` is called in place of `start()`", [evidence], advice)


def _held_in_run(view: View) -> dict[Place, Array]:
    """By the user's line that calls an engine's `run`, which in turn calls the user's function."""
    held: dict[Place, Array] = {}
    for sample in (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io")):
        for (line, called), (_, target) in pairwise(pairwise(view.stack(sample.stack))):
            if line.user and target.user and called.function == "run" and is_engine_code(called):
                held[line] = held.get(line, 0.0) + over_time(view, sample)
    return held
