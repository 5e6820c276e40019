"""The size of a task's result. Only types of NumPy, pandas and Python are measured, so no code of the job runs."""

from __future__ import annotations

import sys
from typing import Any

Size = tuple[int | None, int | None]
"""Bytes and rows."""

_SAMPLED_BLOCKS = 16  # A wide frame is measured at every step, so the rest of its columns are taken to be alike.
_OBJECT_BYTES = 50  # A short string, to which an array of objects only points.


def size_of(value: Any) -> Size:
    kind, numpy, pandas = type(value), sys.modules.get("numpy"), sys.modules.get("pandas")
    if kind is list:
        return None, len(value)
    if kind is bytes:
        return len(value), None
    if kind is getattr(numpy, "ndarray", None):
        return value.nbytes, None
    if kind is getattr(pandas, "DataFrame", None) or kind is getattr(pandas, "Series", None):
        return _frame_bytes(value._mgr.blocks), len(value._mgr.axes[-1])
    return None, None


def _frame_bytes(blocks: Any) -> int:
    columns = [block.values for block in blocks[:_SAMPLED_BLOCKS]]
    return sum(map(_column_bytes, columns)) * len(blocks) // max(len(columns), 1)


def _column_bytes(values: Any) -> int:
    package = type(values).__module__.partition(".")[0]
    if package == "numpy":
        return int(values.nbytes + values.dtype.hasobject * values.size * _OBJECT_BYTES)
    return int(values.nbytes) if package == "pandas" else 0
