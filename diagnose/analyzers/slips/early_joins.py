"""What to say of a loop that waits for each worker right after it starts it."""

import numpy as np

from diagnose.analyzers.attribution.causes.early_joins import EarlyJoin
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.lines.match import calls_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.words import counted


def joined_at_once(view: View) -> Slip | None:
    """With one lane, no other rule sees an idle one."""
    found = view.early_join
    if not found or _is_chain(found):
        return None
    statement, worker = found.wait, found.joined
    count = len(view.run.workers)
    kind, mostly_waits = "threads" if view.uses_threads else "processes", view.total("io") > view.total("compute")
    cores = max(int(view.cores), 1)
    at_once = min(count, cores * (PIECES_PER_LANE if mostly_waits else 1))
    if at_once < 2:
        return None
    unused = np.maximum(view.widths - view.cpu / view.cores, 0)  # A library's own threads may fill the cores already.
    computing = np.minimum(view.states["compute"] * (1 - 1 / min(at_once, cores)), unused)
    lost = computing + view.states["io"] * (1 - 1 / at_once)
    effect = "their waits add up" if mostly_waits else f"only 1 of {counted(view.cores, 'core')} works"
    evidence = [f"The loop waits for each of its {count:,} {kind} before it starts the next, so {effect}."]
    if view.uses_threads and not mostly_waits:
        evidence.append("Threads gain only in compiled code that frees the GIL. For plain Python, use processes.")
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


def _is_chain(found: EarlyJoin) -> bool:
    """Whether each worker is given what the one before has made, so that they could not run together."""
    if found.caller:
        return bool(results_fed_back(found.caller.statement, found.caller.call.node))
    calls = calls_in(found.wait.loops[0].node) if found.wait.loops and not found.joined else []
    makers = (call for call in calls if any(each.arg == "target" for each in call.keywords))
    helpers = (call.node for call in found.wait.calls if call.name == found.start.place.function)
    return any(results_fed_back(found.wait, call) for call in (*makers, *helpers))
