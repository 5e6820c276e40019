"""Waits for what is never sent: a signal, a result that a callback was to pass on, or the end of a worker."""

from diagnose.analyzers.advice.handout import Handout, handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.failures._stuck import Deadlock, Stuck, joins_a_worker, last_line, last_statement
from diagnose.analyzers.lines.match import place_of, recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.queues.unread import FLUSHING_QUEUE
from diagnose.analyzers.source import call_at
from diagnose.analyzers.timeline.stacks import short

_JOINING_AT_EXIT = ("_shutdown", "_exit_function")


def missed_signal(view: View, stuck: Stuck) -> Deadlock | None:
    """All workers wait for an event or a condition. One alone may just be waiting to be told to stop."""
    waiting = stuck.workers or (stuck.helpers if joins_a_worker(view, stuck.drivers) else [])
    calls = [call_at(view.run, last_line(view, each), "wait") for each in waiting if each.last_state == "lock_wait"]
    if not (calls and len(calls) == len(waiting) and all(calls)):
        return None
    statement, call = last_statement(view, waiting[0]), calls[0]
    if not (statement and call and call.receiver):
        return None
    name = call.receiver
    if any(block.text == f"with {name}:" for block in statement.enclosing):
        advice = (
            "`notify()` wakes only those that wait already, so one that came earlier is lost. Wait for the state "
            f"itself, and call `{name}.notify_all()` after each change of it:\n{name}.wait_for(lambda: ...)"
        )
        return Deadlock(Remedy("wait-for-state", None, statement.place), advice)
    advice = f"`{name}` is never set."
    for setter, setting in list(recorded_calls(Profile(view), "set"))[:1]:
        if setting.receiver:
            advice += f" The job does not get as far as `{setting.callee}()` ({short(place_of(setter, setting.node))})."
    advice += " Set it before the main process waits for the workers, and also where the step before it fails."
    return Deadlock(Remedy("set-event", None, statement.place), advice)


def with_callback(view: View) -> Handout | None:
    handout = handout_at(view, view.main_place)
    return handout if handout and handout.call.argument("callback") else None


def has_task_raised(view: View) -> bool:
    return any("Exception" in payload.type_name for payload in view.run.payloads)


def unreported_error(view: View, stuck: Stuck) -> Deadlock | None:
    """A callback gets only results, so the main process counts one too few."""
    handout = with_callback(view)
    are_idle = all(worker.last_state == "queue_wait" for worker in stuck.workers)
    if not (handout and are_idle and has_task_raised(view)) or handout.call.argument("error_callback"):
        return None
    callback = handout.call.text_of(handout.call.argument("callback"))
    advice = (
        f"A call of `{handout.task}` raised an exception. `{callback}` is not called for that, and nothing shows the "
        f"error. Pass errors on too, and check for them:\n{handout.call.with_keyword('error_callback', callback)}"
    )
    return Deadlock(Remedy("report-errors", None, handout.statement.place), advice)


def held_at_exit(view: View, stuck: Stuck) -> Deadlock | None:
    """The script is over, and Python waits for what it has started."""
    stacks = [view.stack(driver.last_stack) for driver in stuck.drivers if not last_line(view, driver)]
    functions = {place.function for stack in stacks for place in stack}
    if FLUSHING_QUEUE in functions:
        place = max(view.submissions, key=lambda entry: entry.calls).place if view.submissions else None
        put = call_at(view.run, place, "put", "put_nowait")
        queue = put.receiver if put else "queue"
        advice = (
            f"The script has ended, but Python waits until what it put on `{queue}` is read, and no reader is left. "
            f"Let the workers take every item. Or, if the rest may be lost, end the script with:\n"
            f"{queue}.cancel_join_thread()"
        )
        return Deadlock(Remedy("drain-before-exit", None, place), advice)
    places = [last_line(view, each) for each in stuck.workers or stuck.helpers if each.last_state == "queue_wait"]
    taking = call_at(view.run, places[0], "get", "recv") if places else None
    if functions.isdisjoint(_JOINING_AT_EXIT) or not (taking and (place := places[0])):
        return None
    advice = (
        f"The script has ended, but Python waits for `{place.function}`, which still waits for more on "
        f"`{taking.receiver}`. Send each worker a stop signal of its own, such as `None`, at which it leaves its loop. "
        "Or make the workers with `daemon=True`, so that they end with the script, even in the middle of an item."
    )
    return Deadlock(Remedy("send-stop", None, place), advice)
