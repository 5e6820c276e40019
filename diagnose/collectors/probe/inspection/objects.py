"""Looks at an object or a class without running any of the job's code.

No `isinstance`, `getattr` or `==` touches a job's object here: each of them can run a property or a hook.
"""

from __future__ import annotations

import sys
from itertools import repeat
from typing import Any

from ..loop_records import NotFinite

_HEAP_TYPE = 1 << 9
_Function = type(lambda: None)
_Slot = type(_Function.__dict__["__globals__"])
_Module = type(sys)
_ClassDict = type(type.__dict__)
class_order = type.__dict__["__mro__"].__get__
class_dict = type.__dict__["__dict__"].__get__
class_name = type.__dict__["__name__"].__get__
_class_flags = type.__dict__["__flags__"].__get__


def is_python_class(kind: type) -> bool:
    return bool(_class_flags(kind) & _HEAP_TYPE)


def class_attribute(kind: type, name: str) -> Any:
    for base in class_order(kind):
        found = class_dict(base).get(name)
        if found is not None:
            return found
    return None


def class_attribute_type(kind: type, name: str) -> type | None:
    """As `type(class_attribute(kind, name))`, but without holding the attribute, even for a moment."""
    for found in map(type, map(_ClassDict.get, map(class_dict, class_order(kind)), repeat(name))):
        if found is not type(None):
            return found
    return None


def is_stored(kind: type, name: str) -> bool:
    """Whether an instance only stores this attribute, if it has it: no property computes it."""
    shared = class_attribute_type(kind, name)
    if shared is None or shared is _Slot or class_attribute_type(shared, "__get__") is None:
        return True
    return bool(class_name(shared) == "_tuplegetter")


def attribute(owner: Any, name: str) -> Any:
    """A stored attribute, or the entry of a dict; None for a property and for what is not there."""
    kind = type(owner)
    if kind is dict:
        return owner.get(name)
    if not is_stored(kind, name):
        return None
    try:
        # Asking for `__dict__` instead would make the job's own attribute lookups slower on 3.11 and 3.12.
        return object.__getattribute__(owner, name)
    except (AttributeError, TypeError):
        return None


def scalar(value: Any) -> float | None:
    kind = type(value)
    if kind is float:
        return value  # type: ignore[no-any-return]
    if kind is int or kind is bool:
        return value + 0 if -(2**62) < value < 2**62 else None
    numpy = loaded_numpy()
    if numpy is not None and not is_python_class(kind):
        if issubclass(kind, numpy.floating):
            return float(value)
        if issubclass(kind, (numpy.integer, numpy.bool_)) and kind is not numpy.timedelta64:
            return scalar(int(value))
    return None


def number(value: float) -> float | NotFinite:
    """As JSON can hold it."""
    if value - value == 0:
        return value
    if value != value:
        return "nan"
    return "inf" if value > 0 else "-inf"


def loaded_numpy() -> Any:
    numpy = sys.modules.get("numpy")
    # A lazy module would load on first touch, and one that is half imported lacks its types.
    return numpy if type(numpy) is _Module and "matrix" in numpy.__dict__ else None
