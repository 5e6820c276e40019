"""Decodes `co_linetable`. The job's Python need not be ours, so our own `co_lines` cannot do it."""

from collections.abc import Iterator

LineRun = tuple[int, int | None]
"""So many bytes of bytecode, and their line. Some instructions have none."""

_NO_LINE_3_10 = -128
_ONE_LINE, _NO_COLUMNS, _LONG_FORM, _NO_LINE = 10, 13, 14, 15
_STARTS_ENTRY, _HAS_MORE, _SIX_BITS = 0x80, 0x40, 0x3F


def runs_3_10(table: bytes, line: int) -> Iterator[LineRun]:
    for size, step in zip(table[::2], memoryview(table).cast("b")[1::2], strict=False):
        if step == _NO_LINE_3_10:
            yield size, None
        else:
            line += step
            yield size, line


def runs(table: bytes, line: int) -> Iterator[LineRun]:
    """The format of Python 3.11 and later: CPython's InternalDocs/code_objects.md describes it."""
    for at, byte in enumerate(table):
        if byte & _STARTS_ENTRY:
            form, size = byte >> 3 & 15, 2 * ((byte & 7) + 1)
            if form in (_NO_COLUMNS, _LONG_FORM):
                line += _signed_number(table[at + 1 : at + 7])
            elif _ONE_LINE <= form < _NO_COLUMNS:
                line += form - _ONE_LINE
            yield size, None if form == _NO_LINE else line


def _signed_number(data: bytes) -> int:
    number = 0
    for index, byte in enumerate(data):
        number |= (byte & _SIX_BITS) << 6 * index
        if not byte & _HAS_MORE:
            break
    return -(number >> 1) if number & 1 else number >> 1
