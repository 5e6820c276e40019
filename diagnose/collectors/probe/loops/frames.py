"""The variables of a frame that runs in another thread, as steps of an atomic read.

From Python 3.13 on, `frame.f_locals` is a view. Before, it fills a dict that the frame keeps: that would hold objects
which the job has dropped, and a debugger would write it back. So there the frame's slots are read by their address.
Those versions no longer change, and the layout is checked on a frame of our own first.
"""

from __future__ import annotations

import sys
from _operator import add, attrgetter, is_
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice, repeat
from types import CodeType
from typing import Any

from .. import cpython
from ..inspection.atomic import AtomicRead, have_type
from ..inspection.snapshot import MAX_FRAMES, caller_of, code_of

_OPTIMIZED = 0x1
_WORD = 8
_HEADER = object.__basicsize__
_Frame = type(sys._getframe())
_closure: Any = (lambda value: lambda: value)(0).__closure__
_CELL = frozenset([id(type(_closure[0]))])
# From 3.11 on, a frame object points to its data after `f_back`, and the slots follow nine words of that.
_DATA_POINTER_AT, _SLOTS_IN_DATA_AT = _HEADER + _WORD, 9 * _WORD
_NULL_AS_NONE = {None: id(None)}
_HAS_VIEW = sys.version_info >= (3, 13)


def local_names(code: CodeType) -> tuple[str, ...]:
    """In the order of their slots. A module's variables are its globals."""
    if not code.co_flags & _OPTIMIZED:
        return ()
    names = code.co_varnames + code.co_cellvars + code.co_freevars
    return names if sys.version_info < (3, 11) else tuple(dict.fromkeys(names))


def find_frame(read: AtomicRead, thread_id: int, code: CodeType) -> list[Any]:
    """A list of one: the thread's outermost call of `code`. The read ends here if there is none."""
    stack = read.hold(filter(None, map(dict.get, read.all_frames(), (thread_id,))))
    read.extend(stack, islice(filter(None, map(caller_of, stack)), MAX_FRAMES))
    calls = read.hold(compress(stack, map(is_, map(code_of, stack), repeat(code))))
    read.stop_unless(calls)
    return read.hold(map(list.pop, (calls,)))


def local_values(read: AtomicRead, frame: list[Any], code: CodeType, names: list[str]) -> list[Any]:
    """None for a variable that is not set."""
    if not names:
        return []
    if _HAS_VIEW:
        return read.hold(map(_View.get, _forever(read.hold(map(attrgetter("f_locals"), frame))), names))
    # On 3.10 an argument that is also a cell has two slots, and the later one holds it.
    slots = {name: index * _WORD for index, name in enumerate(local_names(code))}
    addresses = map(add, _forever(read.keep(_first_slot(frame))), [slots[name] for name in names])
    values = read.hold(_objects_at(read, addresses))
    positions, cells = read.select(values, have_type(values, _CELL))
    read.assign(values, positions, _objects_at(read, map(add, map(id, cells), repeat(_HEADER))))
    return values


def global_values(read: AtomicRead, frame: list[Any], names: list[str]) -> list[Any]:
    return read.hold(map(dict.get, _forever(read.hold(map(attrgetter("f_globals"), frame))), names))


def _forever(one: list[Any]) -> Iterator[Any]:
    return chain.from_iterable(repeat(one))


def _first_slot(frame: Iterable[Any]) -> Iterator[int]:
    if sys.version_info < (3, 11):
        return map(add, map(id, frame), (_Frame.__basicsize__ - _WORD,))
    return map(add, _words_at(map(add, map(id, frame), (_DATA_POINTER_AT,))), (_SLOTS_IN_DATA_AT,))


def _words_at(addresses: Iterable[int]) -> Iterator[Any]:
    return map(attrgetter("value"), map(cpython.Pointer.from_address, addresses))


def _objects_at(read: AtomicRead, addresses: Iterable[int]) -> Iterator[Any]:
    pointers = read.keep(_words_at(addresses))
    return map(cpython.object_at, map(_NULL_AS_NONE.get, pointers, pointers))


def _layout_is_known() -> bool:
    first, second = object(), object()
    is_64_bit_cpython = sys.implementation.name == "cpython" and sys.maxsize > 2**32
    # 3.11.0 shows a frame to other threads while it frees its variables.
    if not cpython.HAS_CTYPES or not is_64_bit_cpython or sys.version_info[:3] == (3, 11, 0):
        return False
    start = next(_first_slot([sys._getframe()]))
    return list(_words_at([start, start + _WORD])) == [id(first), id(second)]


_View: Any = (lambda: type(sys._getframe().f_locals))()
CAN_READ_LOCALS = _HAS_VIEW or _layout_is_known()
