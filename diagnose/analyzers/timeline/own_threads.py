"""Threads that the job starts by hand: those that it waits for, and those that only keep time, as a heartbeat does."""

import ast
from itertools import takewhile

from diagnose.analyzers.engines import is_engine_thread, is_wait_between_threads
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.stacks import own_line, seconds_by_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample, Thread
from diagnose.recording.place import Place

_HARDLY_ANY = 0.05  # Of the wait. A beat takes a moment.
_NEARLY_ALL = 0.9
_TAKING_WORK = ("get", "get_nowait", "pop", "popleft", "next", "recv")
_AWAITED_SHARE = 0.1  # Of the run. A main thread that ends waits a moment for any thread.


def drivers_threads(view: Timeline) -> list[Thread]:
    """All that run the job's code for it, apart from the workers."""
    return [*view.drivers, *view.couriers, *awaited_threads(view)]


def awaited_threads(view: Timeline) -> list[Thread]:
    """Beside the workers, such as one that loads their input: it works while the main thread waits for a thread."""
    own = [each for each in view.threads_in("driver") if each.role == "other" and not is_engine_thread(each.name)]
    if not (own and view.run.workers):
        return []
    waits = (each for main in view.drivers for each in main.samples if each.state in ("queue_wait", "lock_wait"))
    waiting = view.sum(each.when for each in waits if _waits_for_a_thread(view.stack(each.stack))) / view.widths
    if not waiting.any():
        return []

    def awaited_s(thread: Thread) -> float:
        return sum(float(over_time(view, each) @ waiting) for each in thread.samples if _is_work(view, each))

    return [thread for thread in own if awaited_s(thread) > _AWAITED_SHARE * view.wall_s]


def _waits_for_a_thread(stack: list[Place]) -> bool:
    """The user's line calls `join`, `get` or `wait` itself. A wait for results goes through the engine's code."""
    beneath = list(takewhile(lambda place: not place.user, reversed(stack)))
    return bool(beneath) and all(map(is_wait_between_threads, beneath))


def _is_work(view: Timeline, sample: Sample) -> bool:
    line = own_line(view.stack(sample.stack))
    if line is None or sample.state not in ("compute", "io"):
        return False
    pause = statement_at(view.run, line) if sample.state == "io" else None
    return not (pause and _sleeps_in_each_pass(pause))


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
    return not any(isinstance(node, ast.Call) and last_name(node.func) in _TAKING_WORK for node in ast.walk(loop))
