"""A slice of nearly everything in each pass of a loop, so that twice the data takes four times as long."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, operators_holding_loop, place_of, saving
from diagnose.analyzers.lines.passes import length_of
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.lines.purity import is_only_costly_call
from diagnose.analyzers.lines.steadiness import repetition_of

_SAVED = 0.95
_LONG = 500  # The first items of a shorter list take hardly longer than the call itself.
_FOLDS = {
    "sum": "[0, *itertools.accumulate({})]",
    "min": "[None, *itertools.accumulate({}, min)]",
    "max": "[None, *itertools.accumulate({}, max)]",
}


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        yield from _rest(profile, site)
        yield from _so_far(profile, site)


def _rest(profile: Profile, site: Site) -> Iterator[Match]:
    """`data = data[100:]`. A slice of an array copies nothing."""
    statement = site.statement
    stored = {node.id for node in statement.expressions if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
    for node in statement.expressions:
        match node:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Slice(lower=ast.expr() as cut, upper=None)):
                if name in stored and not profile.dimensions(statement, name) and not isinstance(cut, ast.UnaryOp):
                    position = free_name(statement, "position")
                    yield Match(
                        action="keep-position",
                        title="The rest is copied for each item",
                        place=place_of(statement, node),
                        why=f"`{statement.text_of(node)}` copies all that is left of `{name}`, in each pass.",
                        fix=f"Leave `{name}` whole, and keep a position in it. Read from `{name}` at that position.",
                        code=[f"{position} = 0  # before the loop", f"{position} += {statement.text_of(cut)}"],
                        gains=saving(_SAVED, operators_holding_loop(profile, site)),
                    )


def _so_far(profile: Profile, site: Site) -> Iterator[Match]:
    """`sum(values[:i])`."""
    statement = site.statement
    for call in (call for call in statement.calls if call.callee in _FOLDS and not call.node.keywords):
        match call.node.args:
            case [ast.Subscript(value=ast.Name() as items, slice=ast.Slice(lower=None, upper=ast.expr() as end))]:
                if length_of(profile, statement, items) < _LONG or not is_only_costly_call(statement, call):
                    continue
                if (
                    statement.repeats(call.node)
                    and repetition_of(statement, items)
                    and not repetition_of(statement, end)
                ):
                    running = _FOLDS[call.name].format(items.id)
                    yield Match(
                        action="accumulate",
                        title="A running total is worked out from the start each time",
                        place=place_of(statement, call.node),
                        why=f"Each `{call.name}` goes through `{items.id}` from its first item again.",
                        fix="Work out all of them in one pass, and look each up.",
                        code=[f"so_far = {running}  # once", call.replaced_by(f"so_far[{call.text_of(end)}]")],
                        gains=saving(_SAVED, (each for each in site.exact if not each.beneath)),
                    )
