"""Finds a table that was meant to be `[tool.diagnose]`. Passing over it would switch the gate off without a word."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import Any

_Path = tuple[str, ...]
_Table = dict[str, Any]

_OURS = ("tool", "diagnose")
_NAMES = ("diagnose", "diagnoseparallel")
_COMMON_KEYS = ("baseline", "accept")
"""Other tools have these too."""
# A letter added, dropped or swapped in "diagnose" stays above this; "diagnostics" does not.
_TYPO = 0.85
_DEEPEST = 5
_MENTION = re.compile(
    r"""^[ \t]*(\[+[ \t"']*|[\[ \t"']*tools?[ \t"']*\.[ \t"']*)diagnose([-_]?parallel)?(?![\w-])""",
    re.MULTILINE | re.IGNORECASE,
)


def is_mentioned(text: str) -> bool:
    """For a file that cannot be parsed."""
    return _MENTION.search(text) is not None


def near_miss(document: _Table, settings: Collection[str]) -> str | None:
    """The first such table's name, as a header spells it. `settings` are the keys of ours."""
    for path, table in _tables(document, ()):
        if _is_meant_for_us(path, table, settings):
            return ".".join(map(_quoted, path))
    return None


def _tables(parent: _Table, above: _Path) -> Iterator[tuple[_Path, _Table]]:
    """All but ours and those inside it."""
    for name, value in parent.items():
        path = (*above, name)
        if path == _OURS or len(path) > _DEEPEST:
            continue
        for table in _as_list(value):
            if isinstance(table, dict):
                yield path, table
                yield from _tables(table, path)


def _is_meant_for_us(path: _Path, table: _Table, settings: Collection[str]) -> bool:
    """The less its name says, the more its keys must: a dependency or another tool may have a name like ours."""
    *above, name = (_letters(part) for part in ".".join(path).split("."))
    if not above:
        name = re.sub("^tools?", "", name)  # As in [tool:diagnose], the way of setup.cfg.
    is_where_tools_are = above in ([], ["tool"], ["tools"])
    if name in _NAMES and is_where_tools_are:
        return True
    is_like_ours = any(_is_like(name, ours) for ours in _NAMES)
    if not is_like_ours and "diag" not in name:
        return False
    known = {setting for setting in settings for key in table if _is_like(_letters(key), _letters(setting))}
    if is_like_ours:
        return bool(known) or (is_where_tools_are and not table)
    return bool(known.difference(_COMMON_KEYS))


def _is_like(word: str, other: str) -> bool:
    return SequenceMatcher(None, word, other).ratio() >= _TYPO


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _quoted(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    return f'"{name}"'


def _as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value]
