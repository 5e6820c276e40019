"""There was work for all, but tasks or data piled up on one worker."""

from collections import Counter

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, percent, size
from diagnose.recording.model import Scalar

MOST = 0.85


def find(view: View) -> list[Finding]:
    workers = view.run.workers
    lost = view.shape.hoarded
    if len(workers) < 2 or not lost.any():
        return []
    index = view.shape.hoarder
    if index is None:
        index = max(range(len(workers)), key=lambda i: float(view.sum([workers[i].gauges.get("ready")]) @ lost))
    worker = workers[index]
    pile_ups = [event.facts for event in view.run.events if event.kind == "pile-up" and event.worker == index]
    names = Counter(facts.get("task") for facts in pile_ups)
    facts = next((facts for facts in pile_ups[::-1] if facts.get("task") == names.most_common(1)[0][0]), None)
    is_replicated = facts is not None and facts.get("input_copies") == len(workers)
    if facts is not None and is_replicated:
        facts = {**facts, "input": None}
    reason, advice = _why_in_dask(facts) if view.engine == "distributed" else _why_in_a_pool(view)
    share = worker.ledger.totals.get("compute", 0.0) / max(view.total("compute"), 1e-9)
    ran = f"ran {worker.tasks:,} of {counted(view.task_count, 'task')} and " if worker.tasks else ""
    evidence = [
        f"{worker.name} {ran}did {percent(share)} of the computing, while {counted(len(workers) - 1, 'other worker')} "
        "stood idle with work waiting.",
        reason,
    ]
    place = view.submit_place(str(facts["task"])) if facts else None
    return [
        Finding(
            "single-worker-hotspot",
            "One worker gets all the work",
            evidence,
            advice,
            # With its data everywhere and the others doing their part, the load is uneven rather than stuck.
            severity="note" if is_replicated and share < min(MOST, 3 / len(workers)) else "warning",
            place=place or (view.groups[0].place if view.groups else None),
            lost_s=float(lost.sum()),
            spans=view.spans(lost),
            workers=[index],
            remedy="spread",
        )
    ]


def _why_in_dask(facts: dict[str, Scalar] | None) -> tuple[str, str]:
    facts = facts or {}
    if facts.get("reason_unseen"):
        return (
            "--read-only cannot see why they stay there. Most often they are pinned, or their data lies there.",
            "Drop `workers=` from the call that submits them, or put their data on every worker.\n"
            "data = client.scatter(value, broadcast=True)",
        )
    if facts.get("resources"):
        resource = str(facts["resources"]).split(",")[0]
        return (
            f"The tasks ask for the resource `{facts['resources']}`, which the idle workers do not have.",
            f'Give every worker that resource, or stop asking for it.\nLocalCluster(resources={{"{resource}": 1}})',
        )
    if facts.get("pinned"):
        return (
            "The tasks are pinned to it with `workers=`.",
            "Drop `workers=`, or make it a preference.\nclient.submit(..., workers=..., allow_other_workers=True)",
        )
    if facts.get("actor"):
        return (
            "The tasks use an actor, which lives on that worker.",
            "Make one actor for each worker, or pass plain data.",
        )
    stealing = " Work stealing, which would move them, is off." if facts.get("stealing") is False else ""
    if facts.get("input"):
        amount = facts.get("input_bytes")
        held = f"{size(amount)} " if isinstance(amount, int | float) else ""
        return (
            f"Dask runs a task where its data is, and they all need `{facts['input']}` "
            f"(a {held}{facts.get('input_type') or 'value'}), which lies on that worker.{stealing}",
            "Put a copy of the data on every worker before you submit the tasks.\n"
            "client.replicate(data)   # or: data = client.scatter(value, broadcast=True)",
        )
    return (
        f"The tasks were assigned to it before the others were free.{stealing}",
        "Wait for all workers before you submit, and leave work stealing on.\n"
        'client.wait_for_workers(n); dask.config.set({"distributed.scheduler.work-stealing": True})',
    )


def _why_in_a_pool(view: View) -> tuple[str, str]:
    group = view.groups[0] if view.groups else None
    if group and group.items > group.count:
        better = max(group.items // (4 * view.peak_lanes), 1)
        return (
            f"The {counted(group.items, 'item')} were sent as {counted(group.count, 'chunk')}, "
            "and a chunk goes to one worker.",
            f"Use smaller chunks.\npool.map(f, items, chunksize={better})",
        )
    return (
        "The items were routed to its own queue, from which the others cannot take.",
        "Let all workers take from one shared queue, or route by a key that spreads the items evenly.",
    )
