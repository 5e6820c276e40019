"""A library call that is made for arrays, and is given one number at a time."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.passes import carried_names
from diagnose.analyzers.lines.profile import Profile, Site, in_library, seconds_of
from diagnose.analyzers.lines.purity import is_only_costly_call
from diagnose.analyzers.lines.steadiness import repetition_of
from diagnose.analyzers.source import Call

_TITLE = "A function for arrays is called for one value at a time"
_OF_DISTRIBUTIONS = ("pdf", "pmf", "cdf", "sf", "ppf", "isf", "logpdf", "logpmf", "logcdf")
_SETTING_UP = ("broadcast_arrays", "_parse_args", "_argcheck")
"""These take as long for one value as for a million."""
_ONE_VALUE = 0.05  # Of the call's time. With arrays of some length, setting up takes less.
_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("choice", *_OF_DISTRIBUTIONS):
        if call.node.args and site.statement.repeats(call.node):
            yield from _draw(profile, site, call) if call.name == "choice" else _distribution(site, call)


def _distribution(site: Site, call: Call) -> Iterator[Match]:
    statement = site.statement
    inside = [each for each in site.own if any(in_library(place, "scipy/stats/") for place in each.beneath[:1])]
    setting_up = [each for each in inside if any(place.function in _SETTING_UP for place in each.beneath)]
    feeds_itself = any(carried_names(loop, statement) for loop in statement.loops[:1])
    if seconds_of(setting_up) > _ONE_VALUE * seconds_of(inside) and not feeds_itself:
        rest = call.arguments[1:]
        yield Match(
            action="all-values",
            title=_TITLE,
            place=place_of(statement, call.node),
            why=f"Each call of `{call.callee}` checks and reshapes its input, which takes far longer than one value.",
            fix="Collect the values first, and make one call for all of them. Its other arguments may be lists too.",
            code=[f"results = {call.callee}({', '.join(['values', *rest])})"],
            gains=saving(_SAVED, inside),
        )


def _draw(profile: Profile, site: Site, call: Call) -> Iterator[Match]:
    """NumPy's `choice` calls `prod`, by which it is told from that of `random`."""
    statement = site.statement
    given = [*call.node.args, *(each.value for each in call.node.keywords)]
    is_alone = is_only_costly_call(statement, call)
    is_numpys = "np.random" in call.callee or any(each.is_in("numpy/") for each in site.own)
    found = profile.container(statement, call.text_of(given[0]))
    is_list = isinstance(given[0], ast.List | ast.Tuple) or (found is not None and found.type in ("list", "tuple"))
    if call.argument("size", 1) or call.argument("replace") or not (is_alone and is_numpys and is_list):
        return
    if all(repetition_of(statement, each) for each in given):
        drawing = f"{call.callee}({', '.join(call.arguments)}, size=count)"
        yield Match(
            action="draw-together",
            title=_TITLE,
            place=place_of(statement, call.node),
            why=f"Each call of `{call.callee}` makes an array of `{call.text_of(given[0])}`, to draw one item.",
            fix="Draw all of them before the loop, where `count` is the number of passes.",
            code=[f"draws = iter({drawing})  # once", call.replaced_by("next(draws)")],
            gains={each: _SAVED * (1.0 if each.beneath else each.sample.call_share or 0.0) for each in site.own},
        )
