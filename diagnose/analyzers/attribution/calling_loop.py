"""The loop that calls a function which waits, where that function has no loop of its own."""

from itertools import pairwise
from typing import NamedTuple

from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_stack
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.place import Place


class CallingLoop(NamedTuple):
    statement: Statement
    """It lies in a loop, or holds a comprehension or a `map`."""
    call: Call


def calling_loop(view: Timeline, place: Place) -> CallingLoop | None:
    """The innermost one, by the stack at which the main process waited longest in the function of `place`."""
    waits = seconds_by_stack(view.drivers, "queue_wait", "lock_wait", "io")
    for index, _ in waits.most_common(len(waits)):
        own = [frame for frame in view.stack(index) if frame.user]
        functions = [(frame.file, frame.function) for frame in own]
        if (place.file, place.function) in functions:
            return _innermost(view, own[: functions.index((place.file, place.function)) + 1])
    return None


def _innermost(view: Timeline, stack: list[Place]) -> CallingLoop | None:
    for caller, callee in reversed(list(pairwise(stack))):
        statement = statement_at(view.run, caller)
        for call in statement.calls if statement else ():
            is_mapped = call.callee == "map" and call.arguments[:1] == [callee.function]
            if statement and (is_mapped or (call.name == callee.function and statement.repeats(call.node))):
                return CallingLoop(statement, call)
    return None
