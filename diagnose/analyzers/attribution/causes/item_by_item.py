"""Plain lists, dicts, sets and tuples that an engine goes through one item at a time. It leaves a subclass whole."""

from diagnose.analyzers.engines import engine_functions, graph_calls
from diagnose.analyzers.timeline.samples import time_by_line
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Payload
from diagnose.recording.place import Place

_PLAIN = ("list", "dict", "set", "tuple")
_MANY_ITEMS = 1_000
_USUAL_TASK_S = 0.001  # To hand out a task with small arguments.
_SMALL_ITEM_BYTES = 2_000  # With larger ones, the bytes cost more than the taking apart.


def item_count(payload: Payload) -> int:
    """Of the container in each message; 0 if it is none."""
    count, _, unit = (payload.shape or "").replace(",", "").partition(" ")
    return int(count) if unit == "items" and count.isdecimal() else 0


def would_be_taken_apart(view: Timeline, payload: Payload) -> bool:
    """As a value of its own. Inside a task, it is pickled with that."""
    items = item_count(payload)
    is_fine_grained = items >= _MANY_ITEMS and payload.max_bytes < _SMALL_ITEM_BYTES * items
    return view.engine.item_s > 0 and payload.type_name in _PLAIN and is_fine_grained


def taking_apart_s(view: Timeline, payload: Payload) -> float:
    if payload.kind not in ("scatter", "result", "peer") or not would_be_taken_apart(view, payload):
        return 0.0
    return item_count(payload) * payload.count * view.engine.item_s


def searching_line(stack: list[Place]) -> Place | None:
    return own_line(stack) if _is_in(stack, graph_calls.SEARCHING_ARGUMENTS) else None


def reading_share(view: Timeline) -> float:
    """Of the cost of handing out tasks: the part that goes to a checksum of a value which each is then sent."""
    if not any(payload.kind == "task" and payload.repeats for payload in view.run.payloads):
        return 0.0
    samples = (sample for thread in view.drivers for sample in thread.samples)
    reading_s = sum(float(each.sum()) for each in time_by_line(view, samples, _naming_line).values())
    return reading_s / (reading_s + max(view.task_count, 1) * _USUAL_TASK_S)


def _naming_line(stack: list[Place]) -> Place | None:
    return own_line(stack) if _is_in(stack, graph_calls.NAMING_TASK) else None


def _is_in(stack: list[Place], functions: tuple[str, ...]) -> bool:
    return set(engine_functions(stack)).issuperset(functions)
