"""A line of log or of progress for each pass of a tight loop."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.source import Call
from diagnose.analyzers.timeline.stacks import short

_SAVED = 0.98


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("print"):
        yield from _progress(site, call)
    # Warnings and errors are not for us to thin out.
    for site, call in profile.calls("debug", "info"):
        # With its level off, the call ends before any record is made.
        logging = [each for each in site.own if any(place.function == "_log" for place in each.beneath)]
        if not logging:
            yield from _unused_text(site, call)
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


def _progress(site: Site, call: Call) -> Iterator[Match]:
    """A line that the next one overwrites is no result of the job's."""
    statement = site.statement
    if statement.loops and "\\r" in statement.text and len(statement.calls) == 1:
        yield Match(
            action="print-less",
            title="Progress is printed in each pass of a loop",
            place=place_of(statement, call.node),
            why="Each `print` builds a text and writes it out, and the next one overwrites it.",
            fix=f"Print only every 1,000th pass of the loop at {short(statement.loops[0].place)}.",
            gains=saving(_SAVED, site.exact),
        )


def _unused_text(site: Site, call: Call) -> Iterator[Match]:
    """An f-string is filled in before the logger can turn it down."""
    match call.name, call.node.args:
        case "debug", [ast.JoinedStr()] if len(site.statement.calls) == 1:
            yield Match(
                action="log-lazily",
                title="A message is built for a log that is off",
                place=place_of(site.statement, call.node),
                why=f"The f-string turns its values into text each time, though `{call.callee}` then drops it.",
                fix="Pass the values as arguments. They become text only if the message is logged.",
                code=[call.with_arguments(_as_arguments(call))],
                gains=saving(_SAVED, (each for each in site.seen if each.is_exact and not each.is_in("logging/"))),
            )


def _as_arguments(call: Call) -> list[str]:
    parts = getattr(call.node.args[0], "values", [])
    values = [ast.unparse(part.value) for part in parts if isinstance(part, ast.FormattedValue)]
    text = "".join(str(part.value).replace("%", "%%") if isinstance(part, ast.Constant) else "%s" for part in parts)
    return [repr(text), *values]
