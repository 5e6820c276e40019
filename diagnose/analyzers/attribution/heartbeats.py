"""Threads that only wake now and then, such as a heartbeat or a progress line. The job does not wait for them."""

import ast

from diagnose.analyzers.lines.match import called_name
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.timeline import Timeline

_HARDLY_ANY = 0.05  # Of the wait. A beat takes a moment.
_NEARLY_ALL = 0.9
_TAKING_WORK = ("get", "get_nowait", "pop", "popleft", "next", "recv")


def only_keep_time(view: Timeline) -> bool:
    """Whether the workers only pause between their beats, and never get to any work."""
    waited_s = view.total("lock_wait", "io")
    if not view.run.workers or view.total("compute") >= _HARDLY_ANY * waited_s:
        return False
    # A main thread that waits for its threads is held up by their sleeps.
    is_left_alone = view.state_of(view.drivers, "io").sum() > _NEARLY_ALL * view.wall_s and not view.engine.has_tasks
    beats_s = 0.0
    for line, seconds in seconds_by_line(view, view.run.workers, "lock_wait", "io").items():
        pause = statement_at(view.run, line)
        if pause and (_waits_to_be_stopped(pause) or (is_left_alone and _sleeps_in_each_pass(pause))):
            beats_s += seconds
    return beats_s > _NEARLY_ALL * waited_s


def _waits_to_be_stopped(pause: Statement) -> bool:
    """As in `while not stop.wait(1)`."""
    waiting = pause.call("wait") if isinstance(pause.node, ast.While) else None
    return bool(waiting and waiting.arguments)


def _sleeps_in_each_pass(pause: Statement) -> bool:
    loop = pause.enclosing[0].node if pause.enclosing else None
    if not (isinstance(loop, ast.While) and pause.call("sleep")):
        return False
    return not any(isinstance(node, ast.Call) and called_name(node) in _TAKING_WORK for node in ast.walk(loop))
