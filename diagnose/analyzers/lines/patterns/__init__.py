"""One module for each kind of slow code, with a function `find` from a profile to matches."""

from diagnose.analyzers.lines.patterns import (
    compression,
    counters,
    dates,
    deep_copies,
    growth,
    key_search,
    list_search,
    log_calls,
    slices,
    sorting,
    sparse_cells,
)
from diagnose.analyzers.lines.patterns.libraries import (
    exact_means,
    image_filters,
    new_columns,
    npz_members,
    numba_compiles,
    pipeline_steps,
    polars_elements,
    schema_checks,
    shortest_paths,
    substitutions,
    yaml_parsing,
)
from diagnose.analyzers.lines.patterns.numerics import contractions, integer_products, pair_distances
from diagnose.analyzers.lines.patterns.repeating import (
    listing,
    rebuilding,
    recompiling,
    recomputing,
    recursion,
    refitting,
    reloading,
    reopening,
    rewriting,
    skipped_rows,
    solving,
)
from diagnose.analyzers.lines.patterns.sharing import (
    commits,
    connections,
    flags,
    polling,
    shared_arrays,
    shared_counters,
    sqlite_scans,
    sqlite_writes,
    unwanted_tasks,
)
from diagnose.analyzers.lines.patterns.vectorizing import (
    array_masks,
    by_value,
    draws,
    element_loop,
    hidden_loop,
    one_row,
    per_group,
    row_loop,
    single_values,
    table_filters,
    tiny_tables,
    windows,
)

PATTERNS = (
    *(unwanted_tasks, skipped_rows, listing, solving, refitting, sqlite_scans, windows, recursion),
    *(draws, tiny_tables, flags),
    *(list_search, key_search, growth, slices, counters, recompiling, dates, deep_copies, log_calls, sorting),
    *(sqlite_writes, commits, connections, reloading, reopening, rewriting, polling, shared_arrays, shared_counters),
    *(sparse_cells, one_row, single_values, table_filters, array_masks, recomputing, compression),
    *(rebuilding, numba_compiles, schema_checks, substitutions, yaml_parsing),
    *(pipeline_steps, npz_members, new_columns, shortest_paths),
    *(contractions, integer_products, pair_distances, image_filters, polars_elements, exact_means),
    *(by_value, row_loop, hidden_loop, per_group, element_loop),
)
"""Slow steps come before the slow loops that may hold them: the first pattern to claim a sample keeps it."""
