"""Peers that wait for each other: at a barrier that too few reach, or to send what nobody takes."""

import threading
from pathlib import PurePath

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.failures._stuck import Deadlock, Stuck, entered, last_statement
from diagnose.analyzers.lines.match import recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import Thread, Worker


def short_of_barrier(view: View, stuck: Stuck) -> Deadlock | None:
    waiting = [owner for owner in [*stuck.owners, *stuck.helpers] if _is_at_barrier(view, owner)]
    threads = sum(thread.role == "other" for thread in view.run.threads)
    could_wait = len(view.run.workers) + threads + sum(_is_at_barrier(view, each) for each in stuck.drivers)
    statement = last_statement(view, waiting[0]) if waiting else None
    if not statement:
        return None
    advice = f"The barrier opens only when all have reached it, and no more than {len(waiting)} have."
    place = statement.place
    for made, call in list(recorded_calls(Profile(view), "Barrier"))[:1]:
        parties = made.constant(call.argument("parties", 0))
        if isinstance(parties, int) and parties > could_wait:
            advice += f" It is made for {parties}, and the job has fewer:"
            remedy = Remedy("count-parties", None, made.place, len(waiting))
            return Deadlock(remedy, f"{advice}\n{call.with_keyword('parties', len(waiting), position=0)}")
        advice += f" It is made at {short(made.place)}."
    advice += " Each must call `wait()` equally often, and call `abort()` if it leaves early or fails."
    return Deadlock(Remedy("count-parties", None, place), advice)


def _is_at_barrier(view: View, owner: Worker | Thread) -> bool:
    """Only a barrier's `wait` goes through `_wait`."""
    waits = (place for place in view.stack(owner.last_stack) if place.function == "_wait")
    return any(PurePath(place.file).stem == threading.__name__ for place in waits)


def nobody_takes(view: View, stuck: Stuck) -> Deadlock | None:
    """The main process cannot send, since the workers are not there, or cannot send either."""
    driver = next(iter(stuck.drivers), None)
    sending, statement = (_sending(view, driver), last_statement(view, driver)) if driver else (None, None)
    if not (sending and statement and all(_sending(view, worker) for worker in stuck.workers)):
        return None
    full = f"`{sending.receiver}` is full"
    if stuck.workers:
        advice = (
            f"{full}, and the workers take no more until their results are read. Read results while you send: after "
            "each item or each few, or in another thread."
        )
    elif view.run.workers:
        advice = f"{full}, and every worker has ended. Let them take items until a stop signal comes, such as `None`."
    else:
        advice = f"{full}, and nothing takes from it. Start the workers above this line, and send the items after that."
    return Deadlock(Remedy("take-while-sending", None, statement.place), advice)


def _sending(view: View, owner: Worker | Thread) -> Call | None:
    below, statement = entered(view, owner), last_statement(view, owner)
    return statement.call(below.function) if statement and below and below.function in ("put", "send") else None
