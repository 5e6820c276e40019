"""One module for each kind of slow code, with a function `find` from a profile to matches."""

from diagnose.analyzers.lines.patterns import (
    by_value,
    connections,
    dates,
    deep_copies,
    element_loop,
    growth,
    hidden_loop,
    key_search,
    list_search,
    recompiling,
    reloading,
    row_loop,
)

PATTERNS = (
    *(list_search, key_search, growth, recompiling, dates, deep_copies, connections, reloading),
    *(by_value, row_loop, hidden_loop, element_loop),
)
"""Slow steps come before the slow loops that may hold them: the first pattern to claim a sample keeps it."""
