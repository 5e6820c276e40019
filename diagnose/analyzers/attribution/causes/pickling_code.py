"""The job's own methods that pickle calls. They can make a message of a few bytes slow."""

from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

from diagnose.analyzers.timeline.stacks import own_line, seconds_by_stack
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place

_PACKING = ("__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")
_UNPACKING = ("__setstate__", "__init__", "__new__")
_SLOWEST_BYTES_PER_SECOND = 5e6  # Many small objects pickle this fast, even through a method that does nothing.
_LEAST_S = 0.002  # For each message.
_MOSTLY = 0.5  # Of all the time in pickling. With less, the bytes are the larger cost.


class PicklingCode(NamedTuple):
    method: str
    line: Place
    """Where it spends the most."""
    seconds: float
    in_workers: bool

    @property
    def unpacks(self) -> bool:
        return self.method in _UNPACKING


def slow_pickling_code(view: Timeline) -> PicklingCode | None:
    by_stack = seconds_by_stack([*view.run.workers, *view.run.threads], "serialize")
    for index, seconds in seconds_by_stack(view.run.threads, "compute").items():
        if is_run_by_pickle(view.stack(index)):
            by_stack[index] += seconds
    lines: dict[str, Totals[Place]] = {}
    for index, seconds in by_stack.items():
        stack = view.stack(index)
        if (method := _method_in(stack)) and (line := own_line(stack)):
            lines.setdefault(method, Totals())[line] += seconds
    method = max(lines, key=lambda name: sum(lines[name].values()), default="")
    if not method or (seconds := sum(lines[method].values())) < _MOSTLY * sum(by_stack.values()):
        return None
    payloads = [payload for payload in view.run.payloads if payload.kind != "startup"]
    if seconds < sum(each.total_bytes / _SLOWEST_BYTES_PER_SECOND + each.count * _LEAST_S for each in payloads):
        return None
    in_driver_s = float(view.state_of(view.threads_in("driver"), "serialize").sum())
    return PicklingCode(method, lines[method].most_common(1)[0][0], seconds, in_driver_s < _MOSTLY * seconds)


def is_run_by_pickle(stack: list[Place]) -> bool:
    """An engine also pickles a value and reads it back to give its task a name. No hook marks that time."""
    callers = [caller for caller, place in pairwise(stack) if place.user and not caller.user]
    return (
        bool(_method_in(stack) and callers) and "pickle" in f"{PurePath(callers[-1].file).name} {callers[-1].function}"
    )


def _method_in(stack: list[Place]) -> str:
    """The user's function that a library called last. An `__init__` of the job's own making has a user's caller."""
    calls = pairwise([None, *stack])
    entries = [place for caller, place in calls if place and place.user and not (caller and caller.user)]
    return entries[-1].function if entries and entries[-1].function in (*_PACKING, *_UNPACKING) else ""
