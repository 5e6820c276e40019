"""A worker that sleeps while its queue is empty, and so finds each item late."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, calls_in, saving
from diagnose.analyzers.lines.profile import Profile, Seen, seconds_of
from diagnose.recording.model import Worker

_WAITING = 0.6  # Of the run.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("sleep"):
        statement = site.statement
        pause_s = statement.constant(call.argument("secs", 0))
        tests = [each.node.test for each in statement.enclosing[:1] if isinstance(each.node, ast.If | ast.While)]
        asked = [each.func for test in tests for each in calls_in(test) if called_name(each) == "empty"]
        seen = [each for each in site.own if isinstance(each.owner, Worker) and each.sample.state == "io"]
        if not (asked and seen and isinstance(asked[0], ast.Attribute) and isinstance(pause_s, int | float)):
            continue
        if not _holds_job_up(profile, seen):
            continue
        queue = statement.text_of(asked[0].value)
        # An item is late by one pause at most. Any more of the sleep is a wait for work that has not come.
        late_s = profile.view.task_count * pause_s
        yield Match(
            action="block-on-queue",
            title="Workers sleep while their work is waiting",
            place=statement.at(statement.node).place,
            why=f"An item that reaches `{queue}` during this sleep is not seen until the sleep ends.",
            fix=f"Drop the test of `{queue}.empty()` and the sleep. `{queue}.get()` waits, and returns at once when an "
            "item comes.",
            gains=saving(min(late_s / max(seconds_of(seen), 1e-9), 1.0), seen),
        )


def _holds_job_up(profile: Profile, seen: list[Seen]) -> bool:
    """Not while a producer works on: a late item is then caught up with."""
    view = profile.view
    do_all_sleep = len({id(each.owner) for each in seen}) == len(view.run.workers)
    return do_all_sleep and float(view.state_of(view.drivers, "queue_wait").sum()) > _WAITING * view.wall_s
