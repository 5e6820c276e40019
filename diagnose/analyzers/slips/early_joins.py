"""What to say of code that waits for each worker right after it starts it."""

import numpy as np

from diagnose.analyzers.attribution.causes.early_joins import EarlyJoin
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.lines.match import calls_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted

ONLY_WITHOUT_GIL = "Threads gain only in compiled code that frees the GIL. For plain Python, use processes."


def joined_at_once(view: View) -> Slip | None:
    """With one lane, no other rule sees an idle one."""
    found = view.early_join
    if not found or _is_chain(found):
        return None
    statement, worker = found.wait, found.joined
    count = len(view.run.workers)
    kind, at_once = "threads" if view.uses_threads else "processes", _at_once(view)
    if at_once < 2:
        return None
    lost = lost_one_by_one(view, at_once)
    evidence = [f"The loop waits for each of its {count:,} {kind} before it starts the next, so {_effect(view)}."]
    if view.uses_threads and not view.waits_more_than_computes:
        evidence.append(ONLY_WITHOUT_GIL)
    if worker and count <= PIECES_PER_LANE * at_once:  # More at once would crowd the machine.
        action = "join-later"
        advice = (
            "If they do not need each other's results, start them all first. Begin with `started = []`:\n"
            f"started.append({worker})   # in place of this line\n"
            f"for {worker} in started: {statement.text}   # after the loop"
        )
    else:
        action = "use-pool"
        advice = f"If they do not need each other's results, hand their work to a pool of {at_once} in one call."
        advice = advise(view.engine, advice, Remedy("submit-together", None))
    remedy = Remedy(action, "rounds", statement.place, at_once, saves_s=float(lost.sum()))
    return Slip(lost, remedy, f"The {kind} run one after another", evidence, advice)


def joined_one_by_one(view: View) -> Slip | None:
    joins, at_once = view.joins_in_a_row, _at_once(view)
    if not joins or at_once < 2:
        return None
    lost = lost_one_by_one(view, at_once)
    # Started together, they still take as long as the longest.
    most_s = view.task_s - view.groups[0].max_s
    lost *= min(most_s / max(float(lost.sum()), 1e-9), 1.0)
    evidence = [f"The script waits for each process before it starts the next, so {_effect(view)}."]
    moved = "\n".join(join.text for join in joins)
    advice = f"If they do not need each other's results, move this below the last `start()`:\n{moved}"
    remedy = Remedy("move-joins", "rounds", joins[0].place, at_once, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "The processes run one after another", evidence, advice)


def _at_once(view: View) -> int:
    return min(len(view.run.workers), view.whole_cores * (PIECES_PER_LANE if view.waits_more_than_computes else 1))


def lost_one_by_one(view: View, at_once: int) -> Array:
    """Where one lane works at a time, and `at_once` could."""
    unused = np.maximum(view.widths - view.cpu / view.cores, 0)  # A library's own threads may fill the cores already.
    computing = np.minimum(view.states["compute"] * (1 - 1 / min(at_once, view.whole_cores)), unused)
    return np.asarray(computing + view.states["io"] * (1 - 1 / at_once))


def _effect(view: View) -> str:
    return "their waits add up" if view.waits_more_than_computes else f"only 1 of {counted(view.cores, 'core')} works"


def _is_chain(found: EarlyJoin) -> bool:
    """Whether each worker is given what the one before has made, so that they could not run together."""
    if found.caller:
        return bool(results_fed_back(found.caller.statement, found.caller.call.node))
    calls = calls_in(found.wait.loops[0].node) if found.wait.loops and not found.joined else []
    makers = (call for call in calls if any(each.arg == "target" for each in call.keywords))
    helpers = (call.node for call in found.wait.calls if call.name == found.start.place.function)
    return any(results_fed_back(found.wait, call) for call in (*makers, *helpers))
