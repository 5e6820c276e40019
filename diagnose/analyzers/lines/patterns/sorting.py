"""A whole sort, where only the smallest or the largest item is taken."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, calls_in, place_of
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.source import Call

_TITLE = "Everything is sorted to take one item"
_SAVED = 0.85  # One pass over the items is left.
_ENDS = {"0": "min", "-1": "max"}
_LONG = 500  # A heap of fewer items is hardly faster than a list that is nearly sorted.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("sorted", "sort", "argsort"):
        match next(call.excerpt.ancestors(call.node)):
            case ast.Subscript(slice=index) as taken if call.text_of(index) in _ENDS:
                yield from _one_end(profile, site, call, taken)
            case ast.Expr() if call.name == "sort" and site.statement.loops:
                yield from _queue(profile, site, call)


def _one_end(profile: Profile, site: Site, call: Call, taken: ast.Subscript) -> Iterator[Match]:
    end, statement = _ENDS[call.text_of(taken.slice)], site.statement
    items = call.text_of(call.node.args[0]) if len(call.node.args) == 1 else ""
    if call.callee == "sorted" and items:
        if call.argument("key"):  # Most of the time goes to the keys, and `min` needs them too.
            return
        is_reversed = statement.constant(call.argument("reverse")) is True
        faster = f"{'max' if (end == 'min') == is_reversed else 'min'}({items})"
    elif not call.node.keywords and profile.dimensions(statement, array := items or call.receiver) == 1:
        faster = f"{array}.{call.name.removesuffix('sort')}{end}()"
    else:
        return
    yield Match(
        action="skip-sort",
        title=_TITLE,
        place=place_of(statement, call.node),
        why=f"`{call.name}` puts all items in order, and then only one of them is used.",
        fix="Look for that one alone. It takes a single pass.",
        code=[statement.with_replaced(taken, faster)],
        gains=_sorting(site, call),
    )


def _queue(profile: Profile, site: Site, call: Call) -> Iterator[Match]:
    """A list that is sorted in each pass, for a `pop` of the next item."""
    statement, name = site.statement, call.receiver
    uses = [each for each in calls_in(statement.loops[0].node) if statement.text_of(each.func).startswith(f"{name}.")]
    found = profile.container(statement, name)
    if {*map(called_name, uses)} != {"sort", "pop", "append"} or not found or (found.length or 0) < _LONG:
        return
    yield Match(
        action="use-heap",
        title=_TITLE,
        place=place_of(statement, call.node),
        why=f"Each pass of the loop sorts all {found.length:,} items of `{name}`, to take the next one.",
        fix="Use a heap, which always gives the smallest item. For another order, store pairs of (rank, item).",
        code=[
            f"heapq.heapify({name})  # once, before the loop",
            f"heapq.heappush({name}, item)  # in place of append",
            f"item = heapq.heappop({name})  # in place of sort and pop",
        ],
        gains=_sorting(site, call),
    )


def _sorting(site: Site, call: Call) -> dict[Seen, float]:
    """Compiled code has no frame, so there the sort must be the only costly call of its line."""
    is_alone = all(each.node is call.node or each.name in ("append", "int", "float") for each in site.statement.calls)
    in_call = {each: _SAVED * (each.sample.call_share or 0.0) for each in site.own if is_alone and not each.beneath}
    return in_call | {each: _SAVED for each in site.own if any(p.function == call.name for p in each.beneath[:1])}
