"""A `multiprocessing.Array` that is used element by element, which takes its lock each time."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement

_SAVED = 0.9  # The element itself is still read or written.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement, locking = site.statement, list(filter(_takes_lock, site.exact))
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


def _takes_lock(seen: Seen) -> bool:
    return seen.is_in("sharedctypes.py") and seen.beneath[0].function in ("__getitem__", "__setitem__")


def _elements(profile: Profile, statement: Statement) -> list[ast.Subscript]:
    """Not of slices, nor of what the probe saw to be a list, a dict or NumPy's."""
    subscripts = (node for node in statement.expressions if isinstance(node, ast.Subscript))
    single = (node for node in subscripts if not isinstance(node.slice, ast.Slice))
    return [node for node in single if not profile.container(statement, statement.text_of(node.value))]
