"""An `einsum` of several arrays, run as one loop over all its indices."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("einsum"):
        subscripts = site.statement.constant(call.argument("", 0))
        if not isinstance(subscripts, str) or call.argument("optimize") or not _pairs_are_cheaper(subscripts):
            continue
        yield Match(
            action="use-faster-call",
            title="`einsum` multiplies all its arrays in one loop",
            place=place_of(site.statement, call.node),
            why=f"`{call.callee}` goes through every combination of its indices, unless it may work in pairs.",
            fix="Let it choose the order. The last digits may change.",
            code=[call.with_keyword("optimize", True)],
            gains=saving(_SAVED, (each for each in site.own if each.is_in("numpy/_core/einsum", "numpy/core/einsum"))),
        )


def _pairs_are_cheaper(subscripts: str) -> bool:
    """Whether it has more indices than a product of two of its arrays needs."""
    operands = [set(filter(str.isalpha, each)) for each in subscripts.partition("->")[0].split(",")]
    return len(operands) > 2 and len(set().union(*operands)) > max(map(len, operands)) + 1
