"""Dates whose format is guessed anew for each value."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen, seconds_of
from diagnose.analyzers.source import Call, Statement

_GUESSERS = ("dateutil/parser", "dateparser/")
_PARSERS = ("to_datetime", "read_csv", "parse", "Timestamp", "DatetimeIndex", "astype", "apply", "map")
_LOOPS = (ast.For, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FOR_EACH_CALL = ("_guess_datetime_format_for_array",)
_FORMAT = '"%d %b %Y %H:%M"'
_SAVED = 0.85  # With a format, parsing is some seven times as fast.
_GUESSING_SHARE = 0.3  # Of a call's time. Its compiled part guesses too, and has no frames.
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M")


def find(profile: Profile) -> Iterator[Match]:
    yield from _one_by_one(profile)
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


def _one_by_one(profile: Profile) -> Iterator[Match]:
    """`pd.to_datetime(text)` for each text of a comprehension or a loop."""
    for site, call in profile.calls("to_datetime"):
        statement = site.statement
        loop = next((each for each in statement.excerpt.ancestors(call.node) if isinstance(each, _LOOPS)), None)
        header = loop if isinstance(loop, ast.For) else loop and loop.generators[-1]
        if not (header and call.node.args and ast.unparse(call.node.args[0]) == ast.unparse(header.target)):
            continue
        inside = [each for each in site.own if each.is_in("pandas/core/tools/datetimes.py")]
        guessing = [each for each in inside if each.stack[-1].function in _FOR_EACH_CALL or each.is_in(*_GUESSERS)]
        if seconds_of(guessing) > _GUESSING_SHARE * seconds_of(inside):
            items = statement.text_of(header.iter)
            arguments = ", ".join([f"list({items})", *call.arguments[1:]])
            yield Match(
                action="all-dates",
                title="Dates are parsed one at a time",
                place=place_of(statement, call.node),
                why=f"Each call of `{call.callee}` first works out the format, which takes far longer than to parse.",
                fix=f"Parse all of `{items}` in one call, and go through the result. They must then share one format.",
                code=[f"dates = {call.callee}({arguments})"],
                gains=saving(_SAVED, inside),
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
