"""A flag that processes share, and that a tight loop asks in each pass."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.99


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("is_set"):
        statement = site.statement
        if statement.loops and statement.text == f"if {call.callee}():":
            yield Match(
                action="ask-less",
                title="A shared flag is asked in each pass",
                place=place_of(statement, call.node),
                why=f"Each `{call.callee}()` takes and releases a lock that all workers share.",
                fix="Ask only in every 1,000th pass, where `passes` counts them. The loop then stops a little later.",
                code=[call.replaced_by(f"passes % 1000 == 0 and {call.callee}()")],
                gains=saving(_SAVED, (each for each in site.own if each.is_in("synchronize.py"))),
            )
