"""What `diagnose` needs to find this process's stacks in its memory."""

from __future__ import annotations

import sys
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
    return Addresses(thread(), get_native_id(), interpreter(), id(type(addresses.__code__)), STDLIB)


def addresses_in_child(parents: Addresses | None, forking_thread: int | None) -> Addresses | None:
    """A fork moves nothing, so those of the same thread need not be asked for again."""
    if parents is None or parents.native_id != forking_thread:
        return addresses()
    return Addresses(parents.thread, get_native_id(), parents.interpreter, parents.code_type, STDLIB)
