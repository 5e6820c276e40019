"""`statistics.mean`, which adds its numbers up as exact fractions."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("mean"):
        adding = [each for each in site.own if each.is_in("statistics.py") and each.beneath[0].function == "mean"]
        if adding:
            yield Match(
                action="use-faster-call",
                title="A mean is worked out in exact fractions",
                place=place_of(site.statement, call.node),
                why=f"`{call.callee}` turns each number into a fraction, so that nothing is rounded.",
                fix="If a float is exact enough, take `fmean`.",
                code=[*([] if call.receiver else ["from statistics import fmean"]), call.with_name("fmean")],
                gains=saving(_SAVED, adding),
                is_trade_off=True,
            )
