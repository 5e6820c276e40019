"""Serializing and moving data, or round trips to a proxy."""

import re

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Payload
from diagnose.recording.place import Place

_SEND_ONCE = {
    "multiprocessing": (
        "Send it to each worker once, and let the tasks use that copy.\n"
        "def keep(value): global SHARED; SHARED = value\n"
        "Pool(initializer=keep, initargs=(value,))"
    ),
    "futures": (
        "Send it to each worker once, and let the tasks use that copy.\n"
        "def keep(value): global SHARED; SHARED = value\n"
        "ProcessPoolExecutor(initializer=keep, initargs=(value,))"
    ),
    "joblib": (
        "Load it inside the task and cache it there, keep it in a NumPy array (joblib shares those), or use threads.\n"
        'Parallel(n_jobs=-1, prefer="threads")'
    ),
    "distributed": (
        "Send it to the cluster once, and pass the handle to the tasks in its place.\n"
        "shared = client.scatter(value, broadcast=True)"
    ),
    "dask": 'Use threads, which share memory, or load the data in the tasks.\ndask.compute(..., scheduler="threads")',
}
_SEND_LESS = "Send a description of the data (a file name, a range, a seed) and let the task load it, or share it."
_RETURN_LESS = "Reduce the result inside the task, or write it to a file there and return only its name."
_BYTES_A_SECOND = 1e9


def find(view: View) -> list[Finding]:
    if not view.run.workers:
        return []
    payloads = [payload for payload in view.run.payloads if payload.kind != "startup"]
    payload = max(payloads, key=lambda each: each.seconds + each.total_bytes / _BYTES_A_SECOND, default=None)
    moving = view.total("serialize") + view.total("transfer")
    evidence: list[str]
    if payload is None:
        evidence, advice = [], _SEND_LESS
    elif payload.kind == "proxy":
        evidence, advice = _round_trips(payload)
    else:
        evidence, advice = _large_messages(view, payload), _advice(view, payload)
    evidence.append(
        f"Workers spent {seconds(view.total('compute'))} computing, {seconds(moving)} packing and moving data, "
        f"and {seconds(view.total('queue_wait'))} waiting for it."
    )
    return [
        Finding(
            "communication-overhead",
            "Communication overhead",
            evidence,
            advice,
            # Data that the workers need has to reach them once.
            severity="note" if payload and payload.kind == "scatter" and payload.count <= 3 else "warning",
            place=(payload and _place(view, payload)) or hottest_line(view, "serialize", "transfer"),
            lost_s=view.losses.seconds("bytes"),
            spans=view.spans(view.losses.series("bytes")),
            remedy="send-less",
        )
    ]


def _place(view: View, payload: Payload) -> Place | None:
    """A message that a library's worker sends has no line of the user's above it; the job's submission has."""
    own = [entry.place for entry in view.submissions if entry.place and entry.place.user]
    return payload.place if (payload.place and payload.place.user) or not own else own[0]


def _round_trips(payload: Payload) -> tuple[list[str], str]:
    evidence = (
        f"This line uses a Manager's `{payload.type_name}` {counted(payload.count, 'time')}. Each use is a round trip "
        f"to another process and takes {seconds(payload.seconds / max(payload.count, 1))}, "
        f"{seconds(payload.seconds)} in all."
    )
    advice = (
        "Work on a plain dict or list inside the task, return it, and merge the results in the main process.\n"
        "for part in pool.imap_unordered(task, items): merged.update(part)"
    )
    return [evidence], advice


def _large_messages(view: View, payload: Payload) -> list[str]:
    each = payload.total_bytes / max(payload.count, 1)
    copied = f"{size(payload.total_bytes)} pickled and copied between processes in all."
    if payload.type_name == "object":  # Watched from outside, where only the bytes written are seen.
        sender = "Workers send" if payload.from_worker or payload.kind == "result" else "The script sends"
        return [f"{sender} about {counted(payload.count, 'message')} of {size(each)}: {copied}"]
    same = "the same" if payload.repeats else "an" if re.match(r"8|1[18]\b", size(each)) else "a"
    thing = f"{same} {size(each)} `{payload.type_name}`" + (f" ({payload.shape})" if payload.shape else "")
    named = f"`{payload.task}` task" if payload.task else "task"
    noun, verb = {
        "task": (named, "carries"),
        "result": (named, "returns"),
        "message": ("message", "carries"),
        "scatter": ("call", "sends"),
        "peer": ("transfer", "moves between workers"),
    }[payload.kind]
    subject = f"Each of {counted(payload.count, noun)}" if payload.count > 1 else f"One {noun}"
    evidence = [f"{subject} {verb} {thing}: {copied}"]
    if payload.part:
        shape = f"{payload.part_type}, {payload.part_shape}" if payload.part_shape else payload.part_type
        evidence.append(f"Its largest part is `{payload.part}` ({shape}).")
    return evidence


def _advice(view: View, payload: Payload) -> str:
    if payload.kind == "peer":
        return (
            "Arrange the chunks so that tasks need the data that their worker already has: avoid rechunks and shuffles."
        )
    if payload.by_library or (payload.place and not payload.place.user):
        what = f"`{payload.part}` ({payload.part_shape or payload.part_type})" if payload.part else "it"
        return (
            f"A library sends this, so change its settings: make {what} smaller, "
            "or raise its chunk or batch size so that it is sent less often."
        )
    if payload.kind == "result" or payload.from_worker:
        return _RETURN_LESS
    return _SEND_ONCE.get(view.engine, _SEND_LESS) if payload.repeats else _SEND_LESS
