"""A checksum of plain data that is the same in every process. It runs none of the job's code."""

from __future__ import annotations

import gc
import marshal
from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from typing import Any
from zlib import crc32

from .objects import class_dict, class_name, class_order, is_python_class, loaded_numpy

MAX_VALUES = 400  # Some 0.2 ms.
MAX_BYTES = 200_000
# By id, since hashing a class can run its metaclass.
_NUMBER_IDS = {id(int), id(float), id(bool)}
# The probe's own `types` module is a stand-in for annotations.
FunctionType = type(lambda: None)
_Builtin, _Module = type(len), type(gc)


class UnreadableError(Exception):
    """The value is too large, or keeps state where it cannot be seen."""


class Checksummer:
    """All values that it is shown share one budget."""

    def __init__(self) -> None:
        self._values_left, self._bytes_left = MAX_VALUES, MAX_BYTES

    def of(self, value: object, start: int = 0) -> int:
        total, waiting = start, [value]
        while waiting:
            data, parts = self._read(waiting.pop())
            self._values_left -= len(parts)
            if self._values_left < 0:
                raise UnreadableError
            total = crc32(b"%b,%d;" % (data, len(parts)), total)
            waiting += parts
        return total

    def _read(self, value: Any) -> tuple[bytes, list[object]]:
        """Its own bytes, and the values that it holds."""
        kind = type(value)
        if kind is int or kind is float or kind is bool or value is None:
            return marshal.dumps(value, 2), []  # Later versions of the format depend on reference counts.
        if kind is str or kind is bytes:
            self._spend(len(value))
            return marshal.dumps(value, 2), []
        if kind is list or kind is tuple:
            self._spend(8 * len(value))
            if set(map(id, map(type, value))) <= _NUMBER_IDS:
                return marshal.dumps(value, 2), []
            return b"", [*value]
        if kind is dict:
            self._spend(16 * len(value))
            return b"dict", [*value, *value.values()]
        if kind is range:
            return b"range", [value.start, value.stop, value.step]
        if kind is FunctionType:
            return value.__qualname__.encode(), [value.__code__.co_firstlineno, value.__closure__, value.__defaults__]
        if issubclass(kind, type):
            return class_name(value).encode(), []
        if kind is partial:
            return b"partial", [value.func, value.args, value.keywords]
        if kind is _Builtin and type(value.__self__) is _Module:
            return value.__name__.encode(), []
        if _is_method_or_cell(kind) or _keeps_state_in_python(kind):
            return b"", gc.get_referents(value)
        return self._array_bytes(value), []

    def _array_bytes(self, value: Any) -> bytes:
        numpy, kind = loaded_numpy(), type(value)
        is_array = numpy and not is_python_class(kind) and issubclass(kind, (numpy.ndarray, numpy.generic))
        if not is_array or value.dtype.hasobject:
            raise UnreadableError
        self._spend(value.nbytes)
        return f"{value.dtype.str}{value.shape}".encode() + bytes(value.tobytes())

    def _spend(self, count: int) -> None:
        self._bytes_left -= count
        if self._bytes_left < 0:
            raise UnreadableError


def _is_method_or_cell(kind: type) -> bool:
    return not is_python_class(kind) and class_name(kind) in ("method", "cell")


def _keeps_state_in_python(kind: type) -> bool:
    """A class that is written in C has a `__new__` in C, and may hold what the garbage collector does not see."""
    bases = [base for base in class_order(kind) if base is not object and base is not tuple]
    return bool(bases) and all(
        is_python_class(base) and type(class_dict(base).get("__new__")) is not _Builtin for base in bases
    )
