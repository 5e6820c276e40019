"""A line of log for each pass of a tight loop."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.timeline.stacks import short

_SAVED = 0.98


def find(profile: Profile) -> Iterator[Match]:
    # Warnings and errors are not for us to thin out.
    for site, call in profile.calls("debug", "info"):
        # With its level off, the call ends before any record is made.
        logging = [each for each in site.own if any(place.function == "_log" for place in each.beneath)]
        if not (logging and site.statement.loops):
            continue
        yield Match(
            action="log-less",
            title="A line is logged in each pass of a loop",
            place=place_of(site.statement, call.node),
            why=f"`{call.callee}` builds a record, formats it and writes it out, each time.",
            fix=f"Log once, after the loop at {short(site.statement.loops[0].place)}, or only every 1,000th pass. Or "
            f"set the log level above {call.name.upper()} for long runs.",
            gains=saving(_SAVED, logging),
        )
