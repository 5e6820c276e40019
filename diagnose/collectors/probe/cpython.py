"""The few calls into C that the probe makes. `_ctypes` is used bare, since `ctypes` would import much more."""

from __future__ import annotations

import sys
from _struct import pack
from collections.abc import Callable
from itertools import chain
from os import O_RDONLY
from typing import Any

_METH_VARARGS_KEYWORDS = 0x3

try:
    _ctypes: Any = __import__("_ctypes")
    _handle = getattr(sys, "dllhandle", None) or _ctypes.dlopen(None)
except (ImportError, OSError, AttributeError):  # Python can be built without it.
    _ctypes = None
else:
    _Library = type("Library", (), {"_handle": _handle})
    Pointer: Any = type(_ctypes._SimpleCData)("Pointer", (_ctypes._SimpleCData,), {"_type_": "P"})
    _Object: Any = type(_ctypes._SimpleCData)("Object", (_ctypes._SimpleCData,), {"_type_": "O"})
    _Integer: Any = type(_ctypes._SimpleCData)("Integer", (_ctypes._SimpleCData,), {"_type_": "i"})
    object_at = _ctypes.PyObj_FromPtr

HAS_CTYPES = _ctypes is not None


def c_function(name: str, result: Any = None) -> Any:
    """A function of Python or of the C library, called with the GIL held. None if there is no such thing."""
    if not HAS_CTYPES:
        return None
    flags = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_PYTHONAPI
    prototype = type(_ctypes.CFuncPtr)("Function", (_ctypes.CFuncPtr,), {"_flags_": flags, "_restype_": result})
    try:
        return prototype((name, _Library))
    except AttributeError:
        return None


def address_of_symbol(name: str) -> int | None:
    symbol = c_function(name)
    return int(Pointer.from_buffer(symbol).value) if symbol else None


# Made once: each is a new class, and these are needed after every fork.
thread_state: Any = c_function("PyThreadState_Get", Pointer) if HAS_CTYPES else None
interpreter_state = c_function("PyInterpreterState_Get", Pointer) if HAS_CTYPES else None
_enter_tracing = c_function("PyThreadState_EnterTracing")
if _enter_tracing is not None:
    _enter_tracing.argtypes = (Pointer,)


def small_file_reader() -> Callable[[bytes], bytes]:
    """Reads one line of the kernel's without giving up the GIL, which `os.open`, `os.read` and `os.close` each do.

    So it is cheap enough for every sample, and the job never sees its descriptor. It gives b"" if it fails.
    """
    opening, reading, closing = (c_function(name, _Integer) for name in ("open", "read", "close"))
    buffer = bytearray(256)
    address = _ctypes.byref(Pointer.from_buffer(buffer))

    def read(path: bytes) -> bytes:
        descriptor: list[int] = []
        opened = map(descriptor.append, map(opening, (path,), (O_RDONLY,)))
        _, count, _ = chain(opened, map(reading, descriptor, (address,), (len(buffer),)), map(closing, descriptor))
        return bytes(buffer[: max(count or 0, 0)])

    return read


def untraced_start(run: Callable[[], None]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The function and arguments that start a thread which no profiler or tracer hears.

    From Python 3.12 on, cProfile hears every thread but one that is inside a trace callback. So the thread declares
    itself to be inside one for good, and does so from C: its first Python frame would be heard already.
    """
    if _enter_tracing is None:
        return run, ()
    return next, (zip(map(_enter_tracing, iter(thread_state, None)), iter(run, False), strict=False),)


def builtin_like(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """A true builtin, with the name, signature and docstring of `original`, that calls `replacement`."""
    make = c_function("PyCFunction_NewEx", _Object) if HAS_CTYPES else None
    if make is None:
        return replacement
    name = original.__name__.encode()
    signature = original.__text_signature__
    header = f"{original.__name__}{signature}\n--\n\n" if signature else ""
    doc = f"{header}{original.__doc__ or ''}".encode()
    address_of = c_function("PyBytes_AsString", Pointer)
    # PyObject_Call has the signature of a builtin's C function, and so calls the builtin's `__self__`.
    call = address_of_symbol("PyObject_Call")
    definition = pack("PPiP", address_of(_Object(name)), call, _METH_VARARGS_KEYWORDS, address_of(_Object(doc)))
    # A builtin is shown and pickled as a plain function only if its `__self__` is a module.
    body: dict[str, Any] = {"__call__": staticmethod(replacement), "_kept_alive": (name, doc, definition)}
    body |= {"__class__": object, "__reduce__": lambda _: (str, ())}  # `joblib.hash` pickles both.
    owner = type("module", (type(sys),), body)(original.__module__)
    return make(definition, _Object(owner), _Object(original.__module__))  # type: ignore[no-any-return]
