"""Known ways for a job to get stuck, each with its own fix."""

import ast
from collections.abc import Callable

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import event_loop_profile
from diagnose.analyzers.findings.failures._blocked_peers import nobody_takes, short_of_barrier
from diagnose.analyzers.findings.failures._lost_threads import owner_of_lost_threads, without_fork
from diagnose.analyzers.findings.failures._never_sent import (
    has_task_raised,
    held_at_exit,
    missed_signal,
    unreported_error,
    with_callback,
)
from diagnose.analyzers.findings.failures._no_worker_fits import too_few_workers, unmet_restriction
from diagnose.analyzers.findings.failures._own_copies import queue_of_threads, signal_by_identity, unshared_flag
from diagnose.analyzers.findings.failures._stuck import Deadlock, Stuck, joins_a_worker, last_line, last_statement
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import called_name, place_of, recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import call_at, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import Thread, Worker
from diagnose.recording.place import Place

_POOLS_FEEDER = "_handle_tasks"  # It lives as long as the thread that takes the results in should.


def known_deadlock(view: View, stuck: Stuck) -> Deadlock | None:
    return next(filter(None, (recognise(view, stuck) for recognise in _KNOWN)), None)


def awaits_import(view: View, owner: Worker | Thread) -> bool:
    return any("importlib" in place.file and place.function == "acquire" for place in view.stack(owner.last_stack)[-1:])


def _forked_during_import(view: View, stuck: Stuck) -> Deadlock | None:
    worker = next((each for each in stuck.workers if awaits_import(view, each) and not each.is_thread), None)
    if worker is None:
        return None
    place = last_line(view, worker)
    advice = (
        "These workers were forked in the middle of an import in the main process, which never ends in a copy. "
        "Import at the top of the script, before any worker starts."
    )
    line = view.source(place)
    code = [line] if line.startswith(("import ", "from ")) else []
    return Deadlock(Remedy("import-first", None, place), "\n".join([advice, *code]))


def _forked_after_threads(view: View, stuck: Stuck) -> Deadlock | None:
    for worker in stuck.workers:
        if owner := owner_of_lost_threads(view, worker):
            why = f"The main process used {owner} before it forked the workers, and a fork copies no threads."
            return Deadlock(Remedy("avoid-fork", None, last_line(view, worker)), f"{why} {without_fork(view, worker)}")
    return None


def _unreadable_result(view: View, stuck: Stuck) -> Deadlock | None:
    """A result that fails to unpickle ends the pool's thread that takes results in."""
    living = [thread for thread in view.couriers if thread.end >= stuck.late]
    is_pool_open = any(place.function == _POOLS_FEEDER for thread in living for place in view.stack(thread.last_stack))
    if not is_pool_open or any(thread.role == "collector" for thread in living):
        return None
    if not has_task_raised(view) and (handout := with_callback(view)):
        callback = handout.call.text_of(handout.call.argument("callback"))
        advice = (
            f"The one thread that takes in results and runs `{callback}` has ended: its error is in the job's output. "
            f"Catch every exception inside `{callback}`. If the error is from unpickling, return plain data."
        )
        return Deadlock(Remedy("guard-callback", None, handout.statement.place, subject=callback), advice)
    advice = "The main process could not unpickle what a task gave back, and has taken no result since."
    raised = _raised_in_task(view) if has_task_raised(view) else None
    if raised is None:
        advice += " The error is in the job's output. Return plain data, and raise only built-in exceptions."
        return Deadlock(Remedy("return-plain-data", None, view.main_place), advice)
    name, place = raised
    advice += (
        f" That is the `{name}` from {short(place)}, if its `__init__` does not pass all its arguments on. "
        "Pass them on as they are, and build the message in `__str__`:\nsuper().__init__(*arguments)"
    )
    return Deadlock(Remedy("fix-exception", None, place, subject=name), advice)


def _raised_in_task(view: View) -> tuple[str, Place] | None:
    """An exception with several arguments, which is the usual way to make one that cannot be rebuilt."""
    statement = statement_at(view.run, view.main_place)
    task = function_named(statement, view.groups[0].name) if statement else None
    for node in ast.walk(task) if task else ():
        match node:
            case ast.Raise(exc=ast.Call() as call) if statement and len(call.args) + len(call.keywords) > 1:
                return called_name(call), statement.at(node).place
    return None


def _unread_output(view: View, stuck: Stuck) -> Deadlock | None:
    lines = {place.line for owner in stuck.owners if (place := last_line(view, owner))}
    # Scripts that run side by side count as the workers, and the threads that wait for them are not recorded.
    are_scripts = bool(stuck.workers) and all(worker.tasks is None and not worker.is_thread for worker in stuck.workers)
    for statement, call in recorded_calls(Profile(view), "wait"):
        started = statement.definition(call.receiver)
        if started and started.call("Popen") and "PIPE" in started.text and (are_scripts or call.node.lineno in lines):
            advice = (
                "The program writes into a pipe that nobody reads. Once that is full the program waits, and so does "
                f"`{call.callee}()`. Read while you wait:\noutput, errors = {call.receiver}.communicate()"
            )
            return Deadlock(Remedy("read-output", None, place_of(statement, call.node)), advice)
    return None


def _waits_for_own_loop(view: View, stuck: Stuck) -> Deadlock | None:
    """A coroutine blocks the event loop that is to run what it waits for."""
    for owner in stuck.owners:
        statement = last_statement(view, owner)
        waiting = statement.call("result") if statement else None
        handing = statement.call(*event_loop_profile().event_loop.from_other_thread) if statement else None
        if (
            statement
            and waiting
            and handing
            and handing.arguments
            and isinstance(statement.function, ast.AsyncFunctionDef)
        ):
            advice = (
                f"`{waiting.name}()` blocks the event loop, which therefore never runs the coroutine. `{handing.name}` "
                f"is for other threads. Here, await it:\n{waiting.replaced_by(f'await {handing.arguments[0]}')}"
            )
            return Deadlock(Remedy("await-coroutine", None, statement.place), advice)
    return None


def _no_stop_signal(view: View, stuck: Stuck) -> Deadlock | None:
    """The main process joins a worker that still waits for work."""
    if any(worker.last_state != "queue_wait" for worker in stuck.workers):
        return None
    if not joins_a_worker(view, stuck.drivers):
        return None
    calls = [call_at(view.run, last_line(view, worker), "get", "recv") for worker in stuck.workers]
    if not (calls and all(calls) and (call := calls[0]) and (place := last_line(view, stuck.workers[0]))):
        return None
    statement = last_statement(view, stuck.workers[0])
    if statement and not view.uses_threads and (unknown_signal := signal_by_identity(statement)):
        return unknown_signal
    advice = f"`{place.function}` still waits for more on `{call.receiver}`, so it never ends."
    if call.name == "recv" and view.run.processes[stuck.workers[0].process].start_method == "fork":
        advice += " Closing your end does not stop it: a forked process has its own copy of both ends."
    advice += " Before `join`, send each worker a stop signal of its own, such as `None`, at which it leaves its loop."
    return Deadlock(Remedy("send-stop", None, place), advice)


_KNOWN: tuple[Callable[[View, Stuck], Deadlock | None], ...] = (
    _forked_during_import,
    _forked_after_threads,
    _unreadable_result,
    _unread_output,
    short_of_barrier,
    nobody_takes,
    queue_of_threads,
    unshared_flag,
    _no_stop_signal,
    unmet_restriction,
    too_few_workers,
    unreported_error,
    _waits_for_own_loop,
    held_at_exit,
    missed_signal,
)
