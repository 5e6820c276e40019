"""A driver that asks again and again, with no pause, whether its workers are done. It takes a core from them."""

import ast
from typing import NamedTuple

from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import READY_STATES
from diagnose.recording.place import Place

SPINNING_FIX = "Use a call that waits, such as `get()`, `join()` or `wait()`. Or pause in each pass:\ntime.sleep(0.01)"
_QUESTIONS = ("empty", "qsize", "poll", "ready", "done", "is_alive", "is_set")
_SWITCH_INTERVAL_S = 0.005  # A thread that wakes waits so long for one that keeps the GIL.
_BUSY_CORES = 0.3  # With a core to share it gets little more; a loop that sleeps uses far less.


class Spin(NamedTuple):
    place: Place
    question: Call
    cpu_s: float


def spinning(view: Timeline) -> Spin | None:
    cpu_s = float(view.sum(thread.over_time.get("cpu_s") for thread in view.drivers).sum())
    if cpu_s < _BUSY_CORES * view.wall_s:
        return None
    lines = seconds_by_line(view, view.drivers, *READY_STATES, "queue_wait")
    for place, seconds in lines.most_common(1):
        statement = statement_at(view.run, place)
        question = _question_in_loop(statement) if statement else None
        if question and seconds > view.wall_s / 2:
            return Spin(place, question, cpu_s * seconds / sum(lines.values()))
    return None


def waking_s(view: Timeline) -> float:
    """The wall time that threads lose to such a driver, if each task wakes once.

    The ledger counts their wait for the GIL with the sleep or the read before it.
    """
    return min(view.task_count * _SWITCH_INTERVAL_S, view.total("io")) / view.peak_lanes * view.uses_threads


def _question_in_loop(statement: Statement) -> Call | None:
    is_looped = any(isinstance(each.node, ast.While) for each in (statement, *statement.loops))
    call = statement.call(*_QUESTIONS)
    return call if is_looped and call and not (call.node.args or call.node.keywords) else None
