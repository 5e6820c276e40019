"""Producers and consumers that the job has joined by a queue, and the side that limits them."""

import ast
from collections import defaultdict
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from diagnose.analyzers.engines import api_of
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import State, Thread, Worker
from diagnose.recording.place import Place

Role = Literal["producer", "consumer", "middle step"]

_PROXY_FILE = "<string>"  # A proxy's methods are made by `exec`.
_CALLS = {**dict.fromkeys(("queue.py", "queues.py", _PROXY_FILE), ("get", "put")), "connection.py": ("send",)}
_WORKING: tuple[State, ...] = ("compute", "io", "cpu_wait")
_BUSY = 0.75  # The side that sets the pace hardly pauses, but it must also start and end.
_WAITING = 0.35  # Two sides that are evenly matched wait less for each other.
_FEWEST_SIDES = 2
_FEWEST_ITEMS, _EVERY_ITEM = 10, 0.9  # The signal to stop is counted by the sender alone.
_MOSTLY_MESSAGES = 0.7  # A producer's `put` counts as its work, and costs about as much as the consumer's `get`.


class Side(Struct, frozen=True):
    """Threads or processes that run the same function."""

    function: str
    """Empty for the main thread."""
    members: list[Worker | Thread]
    seconds: Totals[str]
    """Per member: each state, and the waits at a queue's `get` and `put`, and at a pipe's `send`."""
    sends: bool
    step: str = ""
    """The worker's name, where several steps of the pipeline run the same function."""
    waits_at_pipe: bool = False
    """For the next step to read. Unlike a queue, a pipe takes only one process at each end."""

    @property
    def working_s(self) -> float:
        return sum(self.seconds[state] for state in _WORKING)

    @property
    def mostly_waits(self) -> bool:
        return self.seconds["io"] > self.seconds["compute"]

    @property
    def is_threads(self) -> bool:
        return all(not isinstance(member, Worker) or member.is_thread for member in self.members)


class Pipeline(Struct, frozen=True):
    limit: Side
    role: Role
    others: list[Side]
    """The one that waits longest at a queue comes first."""
    during: Array

    @property
    def span_s(self) -> float:
        return float(self.during.sum())

    @property
    def has_full_queue(self) -> bool:
        """Producers that need no input run ahead of the main thread, as far as they may."""
        waiting = self.others[0].seconds
        is_fed = waiting["get"] > 0 or any(side.function for side in self.others[1:])
        return not self.limit.function and waiting["put"] > _WAITING * self.span_s and not is_fed

    @property
    def is_judged_by_sides(self) -> bool:
        """Not where it is the usual pool under another name, nor where threads compute and share the GIL."""
        limit = self.limit
        if not limit.function:
            return self.has_full_queue
        is_pool = len(limit.members) > 1 and not any(side.function for side in self.others)
        return not is_pool and (limit.mostly_waits or not limit.is_threads)


def queue_pipeline(view: Timeline) -> Pipeline | None:
    helpers = [thread for thread in view.threads_in("driver") if thread.role == "other"]
    owners: list[Worker | Thread] = [*view.run.workers, *helpers]
    if view.engine.has_graph:
        return None
    if view.only_sends_messages:
        return _pipeline_of(view, owners)
    # A pool is judged as one, unless its tasks feed a queue whose consumer holds the job up.
    senders = {entry.process for entry in view.run.submissions if api_of(entry.api).sends_messages}
    found = _pipeline_of(view, [*view.run.workers]) if not senders.isdisjoint(view.workers_by_process) else None
    if not found or found.role != "consumer" or not found.limit.function:
        return None
    is_alone = len(found.limit.members) == 1 and not found.limit.sends
    return found if is_alone and _takes_items(view, found.limit) else None


def _takes_items(view: Timeline, side: Side) -> bool:
    """By its source, since a consumer that is always behind is never seen to wait."""
    stacks = (view.stack(sample.stack) for sample in side.members[0].samples)
    place = next((place for stack in stacks for place in stack if place.function == side.function), None)
    statement = statement_at(view.run, place)
    nodes = ast.walk(statement.function) if statement and statement.function else ()
    return any(isinstance(node, ast.Attribute) and node.attr in ("get", "get_nowait", "recv") for node in nodes)


def _pipeline_of(view: Timeline, owners: list[Worker | Thread]) -> Pipeline | None:
    by_function: defaultdict[tuple[str, str], list[Worker | Thread]] = defaultdict(list)
    steps = _steps_in_a_row(view)
    for owner in owners:
        if function := _function_of(view, owner):
            by_function[function, owner.name if owner.name in steps else ""].append(owner)
    if not by_function:
        return None
    members = [member for side in by_function.values() for member in side]
    during = view.alive(min(each.start for each in members), max(each.end for each in members))
    if view.drivers:
        by_function["", ""] = [view.drivers[0]]
    sides = [_side(view, *key, members, during) for key, members in by_function.items()]
    if len(sides) < _FEWEST_SIDES:
        return None
    limit = max(sides, key=lambda side: side.working_s)
    if _messaging_s(view) > _MOSTLY_MESSAGES * (limit.seconds["compute"] + limit.seconds["io"]):
        return None  # The queue itself is the limit: its items are too many, or too large.
    others = sorted((side for side in sides if side is not limit), key=lambda s: -s.seconds["get"] - s.seconds["put"])
    span_s = float(during.sum())
    role = _role_of_limit(others, span_s) or _role_in_even_pipeline(limit, others)
    if role == "producer" and all(isinstance(each, Worker) and (each.tasks or 0) > 1 for each in limit.members):
        role = "middle step"  # It takes items too, which the main process has put long before.
    return Pipeline(limit, role, others, during) if role and limit.working_s > _BUSY * span_s else None


def _steps_in_a_row(view: Timeline) -> set[str]:
    """The workers that each pass on every item, if they all run one function. In a pool each item reaches only one."""
    sent = Totals.of((entry.process, entry.calls) for entry in view.run.submissions if not entry.starts_workers)
    items = sum(sent[driver.process] for driver in view.drivers)
    if len(view.groups) != 1 or items < _FEWEST_ITEMS:
        return set()
    workers = [each for each in view.run.workers if min(each.tasks or 0, sent[each.process]) >= _EVERY_ITEM * items]
    return {worker.name for worker in workers} if len(workers) >= _FEWEST_SIDES else set()


def _messaging_s(view: Timeline) -> float:
    """Of the worker that spent the most on pickling and moving items."""
    spent = (worker.ledger.totals for worker in view.run.workers)
    return max((each.get("serialize", 0.0) + each.get("transfer", 0.0) for each in spent), default=0.0)


def _role_of_limit(others: list[Side], span_s: float) -> Role | None:
    """By what the others wait for. A producer with a queue that has no bound does not wait, but ends early."""
    is_awaited = any(side.seconds["get"] > _WAITING * span_s for side in others)
    is_fed = any(
        side.seconds["put"] > _WAITING * span_s or (side.sends and side.function and side.working_s < _BUSY * span_s)
        for side in others
        if side.seconds["get"] <= _WAITING * span_s
    )
    if is_awaited:
        return "middle step" if is_fed else "producer"
    return "consumer" if is_fed else None


def _role_in_even_pipeline(limit: Side, others: list[Side]) -> Role | None:
    """Where no side waits much, what the processes send tells them apart."""
    peers = [side for side in others if side.function]
    if not limit.function or not peers:
        return None
    if any(side.sends for side in peers):
        return "middle step" if limit.sends else "consumer"
    return "producer" if limit.sends else None


def _function_of(view: Timeline, owner: Worker | Thread) -> str:
    """The outermost of the user's functions that it runs."""
    outermost = (
        (next((place.function for place in view.stack(sample.stack) if place.user), ""), sample.seconds)
        for sample in owner.samples
        if sample.state != "startup"
    )
    functions = Totals.of(pair for pair in outermost if pair[0])
    return functions.most_common(1)[0][0] if functions else ""


def _side(view: Timeline, function: str, step: str, members: list[Worker | Thread], during: Array) -> Side:
    share = during / view.widths / len(members)
    seconds: Totals[str] = Totals.of((state, float(view.state_of(members, state) @ share)) for state in _WORKING)
    for sample in (sample for member in members for sample in member.samples if sample.state == "queue_wait"):
        if call := _queue_call(view.stack(sample.stack)):
            seconds[call] += float(view.sum([sample.when]) @ share)
    waits_at_pipe = seconds["send"] > _WAITING * float(during.sum())
    processes = {member.process for member in members if isinstance(member, Worker) and not member.is_thread}
    sends = any(entry.process in processes and api_of(entry.api).sends_messages for entry in view.run.submissions)
    return Side(function, members, seconds, sends or waits_at_pipe, step, waits_at_pipe)


def _queue_call(stack: list[Place]) -> str | None:
    """A queue's `get` or `put`, or a pipe's `send`, if that is what the user's innermost line has called."""
    own = [depth for depth, place in enumerate(stack) if place.user]
    if not own or own[-1] + 1 == len(stack):
        return None
    called = stack[own[-1] + 1]
    return called.function if called.function in _CALLS.get(PurePath(called.file).name, ()) else None
