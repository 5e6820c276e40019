"""Which lines of a function lie in a loop, read from its backward jumps."""

from __future__ import annotations

import sys
from types import CodeType

# Spelled out because importing `opcode` from the sampler's thread could race with the job's imports and forks.
# A version: (EXTENDED_ARG, the jumps that can go back).
OPCODES = {
    (3, 10): (144, (113, 114, 115)),
    (3, 11): (144, (140, 173, 174, 175, 176)),
    (3, 12): (144, (140,)),
    (3, 13): (71, (77,)),
    (3, 14): (69, (75,)),
}


def loop_lines(code: CodeType) -> frozenset[int]:
    """May hold too many lines (an `except` block jumps back too): the source settles that, outside the job."""
    spans = _backward_jumps(code.co_code)
    if not spans:
        return frozenset()
    return frozenset(
        line
        for start, end, line in code.co_lines()
        if line is not None and any(start <= last and end > first for first, last in spans)
    )


def _backward_jumps(bytecode: bytes) -> list[tuple[int, int]]:
    if sys.version_info[:2] not in OPCODES:
        return [(0, len(bytecode))]
    extended, jumps = OPCODES[sys.version_info[:2]]
    operations = bytecode[::2]
    spans = []
    for jump in jumps:
        index = operations.find(jump)
        while index >= 0:
            argument = bytecode[2 * index + 1]
            if index and operations[index - 1] == extended:
                argument |= bytecode[2 * index - 1] << 8
            if sys.version_info < (3, 11):
                target = argument
            else:
                target = index + (2 if sys.version_info >= (3, 12) else 1) - argument
            if target <= index:
                spans.append((2 * target, 2 * index))
            index = operations.find(jump, index + 1)
    return spans
