"""Serializing and moving data, or round trips to a proxy."""

import re
from collections.abc import Iterator

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.sharing.whole import in_one_piece
from diagnose.analyzers.attribution.causes.item_by_item import item_count, reading_share, taking_apart_s
from diagnose.analyzers.attribution.causes.links import Link, slow_link
from diagnose.analyzers.attribution.causes.pickling_code import PicklingCode
from diagnose.analyzers.attribution.losses import SLOWEST_BYTES_PER_SECOND
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise, api_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.resources._handles import needless_fetch
from diagnose.analyzers.graphs.large_results import final_joining, large_input, large_result
from diagnose.analyzers.graphs.repeats.whole_arguments import joined_for_each_call
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import works_in_manager
from diagnose.analyzers.timeline.stacks import hottest_line, short
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Payload
from diagnose.recording.place import Place

ENTRY = Entry(
    id="communication-overhead",
    order=2,
    gist="time goes to packing and moving data between processes",
    meaning="Processes share no memory. Whatever a task takes or returns is pickled (turned into bytes), copied and "
    "rebuilt. A method brings its whole object along, and each use of a Manager's dict is a round trip.",
    recognised="Workers pickle and move data, or idle while the main process does, and the messages are large, slow "
    "to pickle, or round trips to a Manager, an actor or a `Variable`. Or a method of yours that pickle calls, "
    "such as `__setstate__`, is slow. A large collection that is fetched whole, and results that are fetched only "
    "to be sent back, are named as such. So is a plain list or dict of many items, which a cluster sends one by one, "
    "and an object whose methods do the job's work inside a Manager.",
    needs=("serialize",),
    effects_at_its_call=("gc-overhead",),  # Packing and unpacking make many objects.
    count="bytes",
    per_stage=True,
)

_BYTES_PER_SECOND = 1e9  # About what a pipe carries; it weighs a payload's size against its pickling time.
_BRIEF_LOSS_S, _BORNE_OUT = 1.0, 0.65
_LIGHT_S = 0.005  # To pickle a message. A small one takes longer only if it holds very many objects.
_MOSTLY_READING = 0.75  # Of the cost of a task. To name many small items takes longer than to pickle them.
_GRAPH_TASKS = 2  # For each message.
_FEW_SCATTERS, _LONG_SCATTER_S = 3, 3.0  # Data that the workers need has to reach them once.
_TAKING_APART = 0.85  # Of the cost of such a message. The rest is left when it goes in one piece.


def find(view: View) -> Iterator[Finding]:
    if not view.run.workers or joined_for_each_call(view):
        return
    payloads = [payload for payload in view.run.payloads if payload.kind != "startup"]
    if code := view.losses.pickling_code:
        once_s = sum(each.seconds for each in payloads if each.kind == "scatter" and each.count <= _FEW_SCATTERS)
        if once_s < _BORNE_OUT * code.seconds:
            yield _slow_method(view, code, payloads)
        return
    payload = max(payloads, key=lambda each: _cost_s(view, each), default=None)
    if payload and payload.kind == "proxy" and (slip := works_in_manager(view, payload)):
        yield ENTRY.loss(view, *slip)
        return
    if payload and _is_light(view, payload):
        # What arrives in this stage may have been packed in the one before.
        fetched = int(view.counter("fetched_bytes"))
        if fetched <= payload.total_bytes:
            return  # The time went to something that was not recorded, such as making replicas.
        payload = Payload("peer", "", 1, fetched, place=payload.place)
    if (
        payload
        and payload.kind in ("result", "peer")
        and payload.type_name
        and payload.count < len(view.run.workers)
        and view.engine.replicates_in(view.run)
    ):
        return  # Those are the replicas that the job asked for.
    if payload and (cause := large_result(view, payload)):
        lost = view.losses.series("bytes") + final_joining(view)
        fix = cause.fix.saving(float(lost.sum()))
        yield ENTRY.loss(view, lost, fix.remedy, cause.title, cause.evidence, fix.advice)
        return
    if payload and (whole := in_one_piece(view, payload)):
        yield _item_by_item(view, payload, whole)
        return
    evidence = _describe(view, payload) if payload else []
    evidence.append(
        f"Workers spent {seconds(view.total('compute'))} computing, {seconds(view.total('serialize', 'transfer'))} "
        f"packing and moving data, and {seconds(view.total('queue_wait'))} waiting for it."
    )
    action, prose = _choose_fix(view, payload)
    place = (payload and _place(view, payload)) or hottest_line(view, "serialize", "transfer")
    remedy = Remedy(action, "bytes", place)
    advice = advise(view.engine, view.engine.say(action, prose), remedy)
    if action == "align-chunks" and (link := slow_link(view)):
        evidence.insert(0, _describe_link(link))
        remedy, advice = _avoid_link(view, link, place)
    if payload and (in_graph := large_input(view, payload)):
        remedy, advice = in_graph.remedy, in_graph.advice
    if fetch := needless_fetch(view, place):
        statement, line = fetch
        evidence.append(f"`{statement.target}` is fetched to the main process, and then only sent back to the workers.")
        remedy = Remedy("keep-on-cluster", "bytes", statement.place, text=line)
        advice = f"Pass on the handles, and leave the data where it is. The tasks still get the values.\n{line}"
    minor = payload is not None and payload.kind == "scatter" and payload.count <= _FEW_SCATTERS
    minor &= view.losses.seconds("bytes") < max(_LONG_SCATTER_S, view.run.job.wall_s / 2)
    if payloads and not _is_borne_out(view, payloads):
        return
    yield ENTRY.loss(view, view.losses.series("bytes"), remedy, "Communication overhead", evidence, advice, minor)


def _cost_s(view: View, payload: Payload) -> float:
    return max(payload.seconds, taking_apart_s(view, payload)) + payload.total_bytes / _BYTES_PER_SECOND


def _item_by_item(view: View, payload: Payload, advice: Advice) -> Finding:
    lost = view.losses.series("bytes")
    evidence = [
        *_describe(view, payload),
        f"{view.engine.say('name', 'The engine')} takes a plain `{payload.type_name}` apart, and packs each item by "
        f"itself: {counted(item_count(payload) * payload.count, 'item')} in all.",
    ]
    remedy = Remedy("send-whole", "bytes", advice.place, saves_s=_TAKING_APART * float(lost.sum()))
    return ENTRY.loss(view, lost, remedy, f"A `{payload.type_name}` is sent item by item", evidence, advice.text)


def _slow_method(view: View, code: PicklingCode, payloads: list[Payload]) -> Finding:
    when = "arrives in a process" if code.unpacks else "is sent to another process"
    evidence = [
        f"Your `{code.method}` runs each time that its object {when}. That took {seconds(code.seconds)} in all, "
        f"mostly at {short(code.line)}."
    ]
    sent = max((each for each in payloads if each.kind == "task"), key=lambda each: each.count, default=None)
    if code.unpacks and sent and code.in_workers:
        remedy = Remedy("send-once", "bytes", _place(view, sent))
        advice = "Build the object once in each worker, keep it in a global, and send the tasks only what differs."
    else:
        remedy = Remedy("lighten-pickling", "bytes", code.line)
        advice = (
            f"Let `{code.method}` only pass on the object's attributes. Do this step where its result is needed, "
            "in the task if it can be, and keep the result."
        )
    title = "Your own code makes pickling slow"
    return ENTRY.loss(view, view.losses.series("bytes"), remedy, title, evidence, advice)


def _is_light(view: View, payload: Payload) -> bool:
    is_small = payload.kind == "task" and payload.total_bytes < view.engine.break_even_bytes * payload.count
    return is_small and payload.seconds < _LIGHT_S * payload.count and reading_share(view) < _MOSTLY_READING


def _is_borne_out(view: View, payloads: list[Payload]) -> bool:
    """Where the cores are full, any brief wait for one is put down to the messages. Their own cost must agree."""
    lost_s = view.losses.seconds("bytes")
    sending_s = sum(each.seconds + each.total_bytes / SLOWEST_BYTES_PER_SECOND for each in payloads)
    receiving_s = view.total("serialize", "transfer") / view.peak_lanes
    return lost_s > _BRIEF_LOSS_S or sending_s + receiving_s > _BORNE_OUT * lost_s


def _place(view: View, payload: Payload) -> Place | None:
    """A message that a library's worker sends has no line of the user's above it; the job's submission has."""
    own = [entry.place for entry in view.submissions if entry.place and entry.place.user]
    return payload.place if (payload.place and payload.place.user) or not own else own[0]


def _describe(view: View, payload: Payload) -> list[str]:
    if payload.kind == "proxy":
        whose = "the cluster's" if view.engine.spans_hosts else "a Manager's"
        return [
            f"This line uses {whose} `{payload.type_name}` {counted(payload.count, 'time')}. Each use is a round "
            f"trip to another process and takes {seconds(payload.seconds / max(payload.count, 1))}, "
            f"{seconds(payload.seconds)} in all."
        ]
    if not payload.type_name:
        return [f"The workers fetch {size(payload.total_bytes)} from each other."]
    each = payload.total_bytes / max(payload.count, 1)
    copied = f"{size(payload.total_bytes)} pickled and copied between processes in all."
    if payload.type_name == "object":  # Watched from outside, where only the bytes written are seen.
        sender = "Workers send" if payload.from_worker or payload.kind == "result" else "The script sends"
        return [f"{sender} about {counted(payload.count, 'message')} of {size(each)}: {copied}"]
    if payload.kind == "task" and (tasks := _tasks_sent_together(view, payload)):
        sample = f"`{payload.type_name}` ({payload.shape})" if payload.shape else f"`{payload.type_name}`"
        return [f"{tasks} went to the cluster with the data inside, mostly as {sample}: {copied}"]
    thing = f"{_article(payload, size(each))} {size(each)} `{payload.type_name}`"
    if payload.shape:
        thing += f" ({payload.shape})"
    if items := _items_in_chunk(view, payload):
        thing = f"{size(each)} for about {items:,} items, mostly as `{payload.type_name}` (one has {payload.shape})"
    named = f"`{payload.task}` task" if payload.task else "task"
    noun, verb = {
        "task": (named, "carries"),
        "result": (named, "returns"),
        "message": ("message", "carries"),
        "scatter": ("call", "sends"),
        "peer": ("worker-to-worker transfer", "moves"),
    }[payload.kind]
    subject = f"Each of {counted(payload.count, noun)}" if payload.count > 1 else f"One {noun}"
    evidence = [f"{subject} {verb} {thing}: {copied}"]
    if payload.part:
        shape = f"{payload.part_type}, {payload.part_shape}" if payload.part_shape else payload.part_type
        evidence.append(f"Its largest part is `{payload.part}` ({shape}).")
    return evidence


def _items_in_chunk(view: View, payload: Payload) -> int:
    """0 unless a message holds a value for each item of a chunk, and what was described is only one of them."""
    group = next((each for each in view.groups if each.name == payload.task), None)
    is_one_item = payload.shape and payload.type_name not in ("list", "tuple")
    is_shared = payload.repeats and payload.kind == "task"
    items = round(group.items / group.count) if group and is_one_item and not is_shared else 0
    return items if items > 1 else 0


def _tasks_sent_together(view: View, payload: Payload) -> str:
    """Empty unless each message is a whole graph, whose size says nothing of a single task."""
    entries = [each for each in view.submissions if each.place == payload.place and api_of(each.api).is_remote]
    if (
        payload.task
        or not entries
        or max(view.task_count, sum(each.tasks or 0 for each in entries)) < _GRAPH_TASKS * payload.count
    ):
        return ""
    return counted(payload.count, "set") + " of tasks" if payload.count > 1 else "The tasks"


def _describe_link(link: Link) -> str:
    text = f"The network from {link.sender} to {link.receiver} is slow: it carried {size(link.bytes_per_s)} a second"
    if link.stands_out:
        return f"{text}, where the fastest link carried {size(link.best_bytes_per_s)}."
    if link.slow_links > 1:
        return f"{text}. So is every other link that was used."
    return f"{text}."


def _avoid_link(view: View, link: Link, place: Place | None) -> tuple[Remedy, str]:
    remedy = Remedy("faster-network", "bytes", place)
    prose = "Keep large data on one host: make it and use it in the same task, and return only what is small."
    if link.stands_out:
        return remedy, f"Have the link from {link.sender} to {link.receiver} checked, or use other hosts. {prose}"
    faster = "Or, if the hosts have a faster network (`ip -brief address` lists them), start the workers on that."
    return remedy, advise(view.engine, f"{prose} {faster}", remedy)


def _article(payload: Payload, amount: str) -> str:
    # Each result is freed once sent, so the next one has its address and only seems to be the same.
    if payload.repeats and payload.kind != "result":
        return "the same"
    return "an" if re.match(r"8|1[18]\b", amount) else "a"


def _is_producers(view: View, payload: Payload) -> bool:
    """Whether the messages come from a process that takes no items, and are the tasks of the others."""
    senders = {entry.process for entry in view.submissions if entry.place == payload.place}
    workers = [worker for index in senders for worker in view.workers_by_process.get(index, ())]
    takes_none = bool(workers) and all((worker.tasks or 0) <= 1 for worker in workers)
    return payload.kind == "message" and takes_none and 2 * view.task_count > payload.count > len(view.run.workers)


def _choose_fix(view: View, payload: Payload | None) -> tuple[str, str]:
    """The remedy's action, and the neutral words for it."""
    send_less = "Send a description of the data (a file name, a range, a seed) and let the task load it, or share it."
    if payload is None:
        return "send-less", send_less
    if payload.kind == "proxy":
        prose = "Work on a plain dict or list inside the task, return it, and merge the results in the main process."
        return "merge-results", prose
    if payload.kind == "peer":
        return "align-chunks", (
            "Arrange the chunks so that tasks need the data that their worker already has: avoid rechunks and shuffles."
        )
    if payload.by_library or (payload.place and not payload.place.user):
        what = f"`{payload.part}` ({payload.part_shape or payload.part_type})" if payload.part else "it"
        return "tune-library", (
            f"A library sends this, so change its settings: make {what} smaller, "
            "or raise its chunk or batch size so that it is sent less often."
        )
    if _is_producers(view, payload):
        return "share-buffers", (
            "Let each consumer load or make its own items, and put only a name or an index on the queue. If one "
            "process must make them, have it write them into a `SharedMemory` block, and send only where."
        )
    if payload.kind == "result" or payload.from_worker:
        return "return-less", "Reduce the result inside the task, or write it to a file there and return only its name."
    if payload.repeats and view.engine.has_tasks:
        return "send-once", "Send it to each worker once, and let the tasks use that copy."
    return "send-less", send_less
