"""What to say of a loop that waits for each worker right after it starts it."""

from diagnose.analyzers.attribution.causes.early_joins import early_join
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.words import counted


def joined_at_once(view: View) -> Slip | None:
    """With one lane, no other rule sees an idle one."""
    if not (found := early_join(view)):
        return None
    statement, worker = found
    count = len(view.run.workers)
    kind, mostly_waits = "threads" if view.uses_threads else "processes", view.total("io") > view.total("compute")
    cores = max(int(view.cores), 1)
    at_once = min(count, cores * (PIECES_PER_LANE if mostly_waits else 1))
    if at_once < 2:
        return None
    lost = view.states["compute"] * (1 - 1 / min(at_once, cores)) + view.states["io"] * (1 - 1 / at_once)
    remedy = Remedy("join-later", "rounds", statement.place, at_once, saves_s=float(lost.sum()))
    effect = "their waits add up" if mostly_waits else f"only 1 of {counted(view.cores, 'core')} works"
    evidence = [f"The loop waits for each of its {count:,} {kind} to end before it starts the next, so {effect}."]
    if view.uses_threads and not mostly_waits:
        evidence.append("Threads gain only in compiled code that frees the GIL. For plain Python, use processes.")
    advice = (
        "If they do not need each other's results, start them all first. Begin with `started = []`:\n"
        f"started.append({worker})   # in place of this line\n"
        f"for {worker} in started: {statement.text}   # after the loop"
    )
    if count > PIECES_PER_LANE * at_once:  # So many at once would crowd the machine.
        advice = f"If they do not need each other's results, hand their work to a pool of {at_once} in one call."
        advice = advise(view.engine, advice, Remedy("submit-together", None))
    return Slip(lost, remedy, f"The {kind} run one after another", evidence, advice)
