"""One module for each kind of slow code, with a function `find` from a profile to matches."""

from diagnose.analyzers.lines.patterns import (
    connections,
    counters,
    dates,
    deep_copies,
    growth,
    key_search,
    list_search,
    polling,
    recompiling,
    reloading,
)
from diagnose.analyzers.lines.patterns.vectorizing import by_value, element_loop, hidden_loop, row_loop

PATTERNS = (
    *(list_search, key_search, growth, counters, recompiling, dates, deep_copies, connections, reloading, polling),
    *(by_value, row_loop, hidden_loop, element_loop),
)
"""Slow steps come before the slow loops that may hold them: the first pattern to claim a sample keeps it."""
