"""A `multiprocessing.Array` that is read element by element: in a loop, or to make a NumPy array of it."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.source import Statement

_SAVED = 0.9  # The element itself is still read or written.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement, locking = site.statement, list(filter(_takes_lock, site.exact))
        yield from _copied(site)
        uses = _elements(profile, statement) if locking else []
        if not uses or not is_repeated(profile, site, uses[0]):
            continue
        names = {statement.text_of(use.value) for use in uses}
        # The samples do not tell which of several it is.
        name = names.pop() if len(names) == 1 else ""
        unlocked = statement.with_all_replaced({use.value: "cells" for use in uses}) if name else ""
        yield Match(
            action="unlock-array",
            title="A shared array takes its lock for each element",
            place=place_of(statement, uses[0]),
            why=f"Each read or write of {f'`{name}`' if name else 'an `Array`'} takes and releases a lock.",
            fix="If no two workers write the same element, use the plain array that `get_obj()` gives.",
            code=[f"cells = {name}.get_obj()  # once, above the loop", unlocked] if name else [],
            setting=name,
            gains=saving(_SAVED, locking),
        )


def _copied(site: Site) -> Iterator[Match]:
    call = site.statement.call("array", "asarray")
    if not (call and call.receiver and len(call.node.args) == 1 and any(map(_takes_lock, site.own))):
        return
    match call.node.args[0]:
        case ast.Subscript(value=shared, slice=ast.Slice(lower=None, upper=None, step=None)) | (ast.Name() as shared):
            name = call.text_of(shared)
            yield Match(
                action="view-array",
                title="A shared array is copied number by number",
                place=place_of(site.statement, call.node),
                why=f"`{call.callee}` makes a Python object of each element of `{name}`, and then copies that.",
                fix="Let NumPy look at the shared memory itself. Add `.copy()` if the task changes the array.",
                code=[call.replaced_by(f"{call.receiver}.ctypeslib.as_array({name}.get_obj())")],
                gains=saving(_SAVED, site.own),
            )


def _takes_lock(seen: Seen) -> bool:
    return seen.is_in("sharedctypes.py") and seen.beneath[0].function in ("__getitem__", "__setitem__")


def _elements(profile: Profile, statement: Statement) -> list[ast.Subscript]:
    """Not of slices, nor of what the probe saw to be a list, a dict or NumPy's."""
    subscripts = (node for node in statement.expressions if isinstance(node, ast.Subscript))
    single = (node for node in subscripts if not isinstance(node.slice, ast.Slice))
    return [node for node in single if not profile.container(statement, statement.text_of(node.value))]
