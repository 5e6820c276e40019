"""A process has its own copy of each variable. A job that signals through one waits for ever."""

import ast
from pathlib import PurePath

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.failures._stuck import Deadlock, Stuck, entered, joins_a_worker, last_statement
from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement
from diagnose.recording.model import Thread, Worker

_LONGEST_PAUSE_S = 1.0  # After a longer one, the loop may just not have looked again yet.


def queue_of_threads(view: View, stuck: Stuck) -> Deadlock | None:
    """Its reader and its writer are in different processes."""
    if view.uses_threads or not view.run.workers:
        return None
    for owner in stuck.owners:
        below, statement = entered(view, owner), last_statement(view, owner)
        taking = statement.call("get") if statement else None
        if below and PurePath(below.file).name == "queue.py" and statement and taking and _is_alone(view, owner):
            made = statement.definition(taking.receiver) or _only_queue(statement) or statement
            instead = view.engine.say("queue-of-processes", "a queue that works between processes")
            advice = (
                f"`{taking.receiver}` is a queue for threads. Each process has its own copy of it, and never gets "
                f"what another puts there. Use {instead}."
            )
            return Deadlock(Remedy("share-queue", None, made.place), advice)
    return None


def _only_queue(statement: Statement) -> Statement | None:
    making = [call for call in calls_in(statement.excerpt.tree) if called_name(call) == "Queue"]
    return statement.holding(making[0]) if len(making) == 1 else None


def _is_alone(view: View, owner: Worker | Thread) -> bool:
    """No other thread that could run the job's code, or a callback of it, is in its process."""
    others: list[Worker | Thread] = [
        *view.run.workers,
        *(each for each in view.run.threads if each.role not in ("main", "feeder")),
    ]
    return not any(each.process == owner.process and each is not owner for each in others)


def signal_by_identity(statement: Statement) -> Deadlock | None:
    """For a worker process that still takes items at `statement`."""
    for name in sorted(names_in(statement.function)) if statement.function else ():
        made = statement.definition(name)
        if made and not made.function and made.text == f"{name} = object()":
            advice = (
                f"`{name}` reaches a worker as a copy, which is another object, so the worker does not know it as the "
                f"signal to stop. Use a value that stays the same:\n{name} = None"
            )
            return Deadlock(Remedy("send-stop", None, made.place), advice)
    return None


def unshared_flag(view: View, stuck: Stuck) -> Deadlock | None:
    """Every worker sleeps in a loop that ends on a plain variable, and the main process joins one."""
    flags = [_polled_flag(view, worker) for worker in stuck.workers]
    if not (flags and all(flags) and (found := flags[0]) and joins_a_worker(view, stuck.drivers)):
        return None
    loop, flag = found
    instead = view.engine.say("event-of-processes", "an event that works between processes")
    advice = (
        f"Each process has its own `{flag}`, so this loop never sees the main process change it. Make {instead}, "
        "`stop`, and give it to the worker. Call `stop.set()` to end the loop:\nwhile not stop.is_set():"
    )
    return Deadlock(Remedy("share-flag", None, loop.place, subject=flag), advice)


def _polled_flag(view: View, worker: Worker) -> tuple[Statement, str] | None:
    statement = last_statement(view, worker)
    pause = statement.call("sleep") if statement else None
    if not (statement and pause and statement.loops) or worker.is_thread or not _is_alone(view, worker):
        return None
    loop, pause_s = statement.loops[-1], statement.constant(pause.argument("secs", 0))
    if not (isinstance(loop.node, ast.While) and isinstance(pause_s, int | float) and pause_s <= _LONGEST_PAUSE_S):
        return None
    test = loop.node.test
    flag = ast.unparse(test.operand if isinstance(test, ast.UnaryOp) else test)
    has_other_way_out = any(isinstance(node, ast.Break | ast.Return | ast.Raise) for node in ast.walk(loop.node))
    values = _values_given(loop.excerpt.tree, flag)
    is_plain = bool(values) and all(isinstance(each, ast.Constant) for each in values)
    return (loop, flag) if is_plain and not has_other_way_out and not _values_given(loop.node, flag) else None


def _values_given(scope: ast.AST, target: str) -> list[ast.expr]:
    assignments = (node for node in ast.walk(scope) if isinstance(node, ast.Assign))
    return [node.value for node in assignments if target in map(ast.unparse, node.targets)]
