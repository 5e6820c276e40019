"""Dates whose format is guessed anew for each value."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Call, Statement

_GUESSERS = ("dateutil/parser", "dateparser/")
_PARSERS = ("to_datetime", "read_csv", "parse", "Timestamp", "DatetimeIndex", "astype", "apply", "map")
_FORMAT = '"%d %b %Y %H:%M"'
_SAVED = 0.85  # With a format, parsing is some seven times as fast.
_GUESSING_SHARE = 0.3  # Of a call's time. Its compiled part guesses too, and has no frames.
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M")


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        call = next(filter(None, map(site.statement.call, _PARSERS)), None)
        if call and (guessing := _guessing(site.own)):
            yield _without_format(site.statement, call, guessing)
    if guessing := _guessing([each for each in profile.working if not each.user_depths]):
        lazy = [(each, call) for each, call in recorded_calls(profile, "to_datetime", "read_csv") if _may_guess(call)]
        yield from (_without_format(statement, call, guessing) for statement, call in lazy[:1])
    for site, call in profile.calls("strptime"):
        if len(call.node.args) == 2 and site.statement.constant(call.node.args[1]) in _ISO:
            yield Match(
                action="iso-dates",
                title="Dates are parsed the slow way",
                place=place_of(site.statement, call.node),
                why="`strptime` is written in Python. These are ISO dates, for which there is a compiled parser.",
                fix="Use `fromisoformat`.",
                code=[call.replaced_by(f"{call.receiver}.fromisoformat({call.text_of(call.node.args[0])})")],
                gains=saving(0.97, (each for each in site.own if each.is_in("_strptime.py"))),
            )


def _guessing(seen: list[Seen]) -> list[Seen]:
    sure = [each for each in seen if each.is_in(*_GUESSERS)]
    parsing = [each for each in seen if each.is_in(*_GUESSERS, "pandas/core/tools/datetimes.py")]
    is_mostly_guessing = sum(e.sample.seconds for e in sure) > _GUESSING_SHARE * sum(e.sample.seconds for e in parsing)
    return parsing if is_mostly_guessing else []


def _may_guess(call: Call) -> bool:
    if call.name == "read_csv":
        return bool(call.argument("parse_dates")) and not call.argument("date_format")
    return "%" not in call.text_of(call.argument("format"))


def _without_format(statement: Statement, call: Call, seen: list[Seen]) -> Match:
    text = call.text_of(next(iter(call.node.args), None))
    faster = call.replaced_by(f"pd.to_datetime({call.receiver or text}, format={_FORMAT})")
    if call.name in ("to_datetime", "read_csv"):
        faster = call.with_keyword("format" if call.name == "to_datetime" else "date_format", _FORMAT)
    elif call.name in ("parse", "Timestamp"):
        faster = call.replaced_by(f"datetime.strptime({text}, {_FORMAT})")
    return Match(
        action="date-format",
        title="Dates are parsed without a format",
        place=place_of(statement, call.node),
        why=f"`{call.callee}` has no format to go by, so `dateutil` works it out anew for each value, in Python.",
        fix="Give the format. The one below reads `31 Jan 2025 14:05`; change it to fit your dates.",
        code=[faster],
        gains=saving(_SAVED, seen),
    )
