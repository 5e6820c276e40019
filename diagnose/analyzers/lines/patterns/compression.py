"""gzip at its slowest level, which Python takes when none is given."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library
from diagnose.analyzers.source import Call, Statement

_LEVEL = 3
_SAVED = 0.6  # Text gains more, and data that hardly shrinks gains less.
_WRITING = ("write", "_write_raw", "compress")


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        packing = [each for each in site.own if _packs(each)]
        found = _without_level(site.statement) if packing else None
        if found is None:
            continue
        statement, call = found
        if call.name == "to_csv":
            faster = call.with_keyword("compression", f'{{"method": "gzip", "compresslevel": {_LEVEL}}}')
        else:
            faster = call.with_keyword("compresslevel", _LEVEL)
        yield Match(
            action="compress-less",
            title="gzip runs at its slowest level",
            place=place_of(statement, call.node),
            why=f"Without a level, `{call.callee}` uses 9, which searches longest for the smallest file.",
            fix="If a larger file is acceptable, take a lower level.",
            code=[faster],
            gains=saving(_SAVED, packing),
            is_trade_off=True,
        )


def _packs(seen: Seen) -> bool:
    return any(in_library(place, "gzip.py") and place.function in _WRITING for place in seen.beneath[-1:])


def _without_level(statement: Statement) -> tuple[Statement, Call] | None:
    """The call that chose gzip: in this statement, or in a `with` around it."""
    for each in (statement, *statement.enclosing):
        for call in each.calls:
            if call.callee in ("gzip.open", "gzip.GzipFile", "gzip.compress") or _writes_packed_table(call):
                has_level = "compresslevel" in each.text or call.argument("", 1 if call.name == "compress" else 2)
                return None if has_level else (each, call)
    return None


def _writes_packed_table(call: Call) -> bool:
    return call.name == "to_csv" and any(word in call.text_of(call.node) for word in (".gz", "gzip"))
