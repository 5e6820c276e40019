"""Which lines of a function lie in a loop, read from its backward jumps."""

from __future__ import annotations

import sys
from opcode import opmap
from types import CodeType

_EXTENDED_ARG, _FOR_ITER = opmap["EXTENDED_ARG"], opmap["FOR_ITER"]
# Before Python 3.11 a jump gives its target, which may lie either way.
_ABSOLUTE_JUMPS = ("JUMP_ABSOLUTE", "POP_JUMP_IF_FALSE", "POP_JUMP_IF_TRUE") if sys.version_info < (3, 11) else ()
_JUMPS = [
    number
    for name, number in opmap.items()
    if name in _ABSOLUTE_JUMPS or name == "JUMP_BACKWARD" or name.startswith("POP_JUMP_BACKWARD")
]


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


def outermost_for_lines(code: CodeType) -> frozenset[int]:
    """The headers of the `for` loops that lie in no other loop."""
    bytecode = code.co_code
    spans = _backward_jumps(bytecode)
    heads = {head for head, _ in spans if not any(first < head <= last for first, last in spans)}
    fetches = [head for head in heads if bytecode[head + 2 * (bytecode[head] == _EXTENDED_ARG)] == _FOR_ITER]
    return frozenset(line for start, end, line in code.co_lines() if line and any(start <= at < end for at in fetches))


def _backward_jumps(bytecode: bytes) -> list[tuple[int, int]]:
    operations = bytecode[::2]
    spans = []
    for jump in _JUMPS:
        index = operations.find(jump)
        while index >= 0:
            argument = bytecode[2 * index + 1]
            if index and operations[index - 1] == _EXTENDED_ARG:
                argument |= bytecode[2 * index - 1] << 8
            if sys.version_info < (3, 11):
                target = argument
            else:
                target = index + (2 if sys.version_info >= (3, 13) else 1) - argument
            if target <= index:
                spans.append((2 * target, 2 * index))
            index = operations.find(jump, index + 1)
    return spans
