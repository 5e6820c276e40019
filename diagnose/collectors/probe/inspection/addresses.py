"""What `diagnose` needs to find this process's stacks in its memory."""

from __future__ import annotations

import sys
from _struct import pack
from _thread import get_native_id

from .. import cpython
from ..loop_records import Addresses
from .places import STDLIB

_ABI_WITH_OTHER_LAYOUT = ("d", "t")  # Debug and free-threaded builds.


def addresses() -> Addresses | None:
    """None for a build whose memory is laid out in another way than the usual one."""
    is_usual = not any(flag in getattr(sys, "abiflags", "") for flag in _ABI_WITH_OTHER_LAYOUT)
    if not (is_usual and cpython.HAS_CTYPES and sys.implementation.name == "cpython" and sys.maxsize > 2**32):
        return None
    thread, interpreter = cpython.thread_state, cpython.interpreter_state
    if thread is None or interpreter is None:
        return None
    return Addresses(
        thread(),
        get_native_id(),
        interpreter(),
        id(type(addresses.__code__)),
        STDLIB,
        _find_gil(thread(), interpreter()),
    )


def _find_gil(thread: int, interpreter: int) -> int | None:
    """It begins with the switch interval and its holder, which is this thread.

    It lies near the start of the runtime's state, and from Python 3.12 on, of the interpreter's.
    """
    start, words = (
        (interpreter, 2_048) if sys.version_info >= (3, 12) else (cpython.address_of_symbol("_PyRuntime"), 64)
    )
    if not start:
        return None
    memory = bytes((cpython.Pointer * words).from_address(start))
    offset = memory.find(pack("LP", round(sys.getswitchinterval() * 1e6), thread))
    return start + offset if offset >= 0 else None


def addresses_in_child(parents: Addresses | None, forking_thread: int | None) -> Addresses | None:
    """A fork moves nothing, so those of the same thread need not be asked for again."""
    if parents is None or parents.native_id != forking_thread:
        return addresses()
    return Addresses(parents.thread, get_native_id(), parents.interpreter, parents.code_type, STDLIB, parents.gil)
