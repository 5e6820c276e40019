"""There was work for all, but tasks or data piled up on one worker."""

from collections import Counter
from collections.abc import Iterator

from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.advice.sharing.given import unchanging_names
from diagnose.analyzers.attribution.deaths import deaths
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import busiest_actor
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.words import counted, percent
from diagnose.recording.model import Scalar
from diagnose.recording.place import Place


def _tell_story(view: View, hotspot: Finding, ranked: list[Finding]) -> None:
    """A pile that fills its worker's memory is the cause, and goes before what it brings about."""
    effects = {finding.id: finding for finding in ranked if finding.id in ("worker-death", "memory-pressure")}
    name = view.run.workers[hotspot.workers[0]].name
    killed = [each for each in deaths(view) if each.worker is not None and view.run.workers[each.worker].name == name]
    pressure = effects.get("memory-pressure")
    steps = [f"all tasks went to {name}"]
    if any(each.memory_kill for each in killed) or (pressure and pressure.is_alarm):
        steps.append("it ran out of memory")
    if killed:
        steps.append(f"it was killed {counted(len(killed), 'time')}")
    if len(steps) > 1:
        hotspot.chain = steps
        ranked.remove(hotspot)
        ranked.insert(min(map(ranked.index, effects.values())), hotspot)


ENTRY = Entry(
    id="single-worker-hotspot",
    order=3,
    gist="there was work for all, but it piled up on one worker",
    meaning="Tasks wait in line at one worker while the others have none: they are pinned to it, need a resource or "
    "data that only it has, or were sent as a single chunk.",
    recognised="One worker has tasks that are ready to run at the same moment as another has a free thread.",
    tell_story=_tell_story,
    per_stage=True,
)

_ABOUT_FAIR = 1.2  # Times a fair share.
_MOST_OF_THE_WORK, _FAIR_SHARES = 0.85, 3  # A worker that did less than both is only busier than the rest.


def find(view: View) -> Iterator[Finding]:
    workers, lost = view.run.workers, view.shape.hoarded
    if len(workers) < 2 or not lost.any():
        return
    index = view.shape.hoarder
    if index is None:
        index = max(range(len(workers)), key=lambda i: float(view.sum([workers[i].gauges.get("ready")]) @ lost))
    worker = workers[index]
    facts = _pile_up(view, index)
    is_replicated = facts.get("input_copies") == len(workers)
    if is_replicated:
        facts["input"] = None
    elif facts.get("input") and view.engine.replicates_in(view.run) and all(each.tasks for each in workers):
        is_replicated = facts["copies_dropped"] = True
    place = view.submit_place(str(facts.get("task"))) or view.main_place
    if actor := busiest_actor(view):
        facts, place = {"actor": True}, actor.place
    remedy = Remedy("spread", "pinning", place)
    if view.engine.explain_pile_up:
        reason, advice = view.engine.explain_pile_up({**facts, "input_variable": _shared_variable(view, place)})
    elif view.groups and (group := view.groups[0]).items > group.count:
        sent = f"The {counted(group.items, 'item')} were sent as {counted(group.count, 'chunk')}"
        reason = f"{sent}, and a chunk goes to one worker."
        remedy = Remedy("smaller-chunks", "pinning", place, max(group.items // (PIECES_PER_LANE * view.peak_lanes), 1))
        advice = advise(view.engine, "Use smaller chunks.", remedy)
    else:
        reason = "The items were routed to its own queue, from which the others cannot take."
        advice = "Let all workers take from one shared queue, or route by a key that spreads the work evenly."
    share = worker.ledger.totals.get("compute", 0.0) / max(view.total("compute"), 1e-9)
    ran = f"ran {worker.tasks:,} of {counted(view.task_count, 'task')} and " if worker.tasks else ""
    evidence = [
        f"{worker.name} {ran}did {percent(share)} of the computing, while {counted(len(workers) - 1, 'other worker')} "
        "stood idle with work waiting.",
        reason,
    ]
    # With its data everywhere and the others doing their part, the load is uneven rather than stuck.
    minor = is_replicated and share < min(_MOST_OF_THE_WORK, _FAIR_SHARES / len(workers))
    minor |= share < _ABOUT_FAIR / len(workers)  # The piles move from worker to worker, and even out.
    title = f"One worker gets {'all' if share >= _MOST_OF_THE_WORK else 'too much of'} the work"
    finding = ENTRY.loss(view, lost, remedy, title, evidence, advice, minor)
    finding.workers = [index]
    yield finding


def _shared_variable(view: View, place: Place | None) -> str | None:
    """The only one that every task is given."""
    handout = handout_at(view, place)
    names = unchanging_names(handout) if handout else []
    return names[0] if len(names) == 1 else None


def _pile_up(view: View, worker: int) -> dict[str, Scalar]:
    """The latest facts about the kind of task that piled up there most often."""
    seen = [event.facts for event in view.run.events if event.kind == "pile-up" and event.worker == worker]
    names = Counter(facts.get("task") for facts in seen)
    return next((dict(facts) for facts in seen[::-1] if facts.get("task") == names.most_common(1)[0][0]), {})
