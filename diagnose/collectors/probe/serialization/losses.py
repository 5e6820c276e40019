"""What pickling an object would lose, told from its class without pickling it."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from typing import Any

from ..inspection.objects import class_attribute, class_dict, class_order, is_python_class, loaded_numpy
from ..loop_records import Lost

_PICKLE_METHODS = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__")
_REBUILT_BY_CONSTRUCTOR = frozenset(
    ("collections.defaultdict", "collections.Counter", "decimal.Decimal", "fractions.Fraction")
) | frozenset(("datetime.date", "datetime.datetime", "datetime.time", "datetime.timedelta"))
_MAX_OBJECTS, _MAX_ITEMS = 300, 12
_Function = type(lambda: None)
_OPAQUE = (type, type(sys), _Function, str, bytes, int, float, type(None))


def type_name(kind: type) -> str:
    module = type.__dict__["__module__"].__get__(kind)
    name: str = type.__dict__["__qualname__"].__get__(kind)
    return name if type(module) is not str or module in ("__main__", "__mp_main__", "builtins") else f"{module}.{name}"


def pickled_by(kind: type) -> type:
    """The nearest class that has a say in how `kind` is pickled."""
    return next((base for base in class_order(kind) if any(map(class_dict(base).get, _PICKLE_METHODS))), object)


def own_attributes(value: object) -> list[str]:
    """The names of the attributes that hold something."""
    descriptor = class_attribute(type(value), "__dict__")
    if type(descriptor).__name__ != "getset_descriptor":
        return []
    held = descriptor.__get__(value).copy()
    return [name for name in held if type(name) is str and held[name] is not None]


def array_shape(value: object) -> str:
    numpy = loaded_numpy()
    return str(numpy.ndarray.shape.__get__(value)) if numpy and issubclass(type(value), numpy.ndarray) else ""


def pickle_losses(message: object) -> Iterator[Lost]:
    """For the objects near the top of `message`."""
    queue, seen = [message], {id(message)}
    for value in queue:
        kind = type(value)
        base = pickled_by(kind) if is_python_class(kind) else kind
        lost = _dropped_attributes(value, base)
        if lost:
            yield Lost(type_name(kind), type_name(kind), type_name(base), "pickle", lost[:8], array_shape(value))
        elif len(queue) < _MAX_OBJECTS:
            for part in _parts(value, base):
                if id(part) not in seen and not issubclass(type(part), _OPAQUE):
                    seen.add(id(part))
                    queue.append(part)


def _dropped_attributes(value: object, base: type) -> list[str]:
    kind = type(value)
    if base is object or not is_python_class(kind):
        return []
    name = type_name(base)
    if name == "pandas.core.generic.NDFrame":
        kept = class_attribute(kind, "_metadata")
        lost = [each for each in own_attributes(value) if type(kept) is list and each not in kept]
        lost = [each for each in lost if not _is_cache(kind, each)]
    elif name == "numpy.ndarray" and not type_name(kind).startswith("numpy."):
        lost = [each for each in own_attributes(value) if not _is_cache(kind, each)]
    elif name in _REBUILT_BY_CONSTRUCTOR and kind is not base:
        lost = [each for each in own_attributes(value) if not _is_set_anew(kind, each)]
    else:
        return []
    return [] if lost and _has_registered_reducer(kind) else lost


def _is_cache(kind: type, name: str) -> bool:
    """What a descriptor of the class (an accessor, a cached property) stored there, it will compute again."""
    shared = class_attribute(kind, name)
    if shared is None:
        return name.startswith("_") and type_name(pickled_by(kind)).startswith("pandas.")
    return class_attribute(type(shared), "__get__") is not None


def _is_set_anew(kind: type, name: str) -> bool:
    """Unpickling calls the constructor, which sets it again unless it came as an argument."""
    for method in (class_attribute(kind, "__init__"), class_attribute(kind, "__new__")):
        function = method.__func__ if type(method) is staticmethod else method
        if type(function) is _Function and name in function.__code__.co_names:
            return name.lstrip("_") not in function.__code__.co_varnames
    return _is_cache(kind, name)


def _has_registered_reducer(kind: type) -> bool:
    tables = [getattr(sys.modules.get("copyreg"), "dispatch_table", {})]
    pickler = getattr(sys.modules.get("multiprocessing.reduction"), "ForkingPickler", None)
    tables.append(getattr(pickler, "_extra_reducers", {}))
    tables.append(getattr(sys.modules.get("joblib.externals.loky.backend.reduction"), "_dispatch_table", {}))
    return any(known is kind for table in tables for known in list(table))


def _parts(value: Any, base: type) -> list[object]:
    kind = type(value)
    for sequence in (list, tuple):
        if issubclass(kind, sequence):
            return list(sequence.__getitem__(value, slice(_MAX_ITEMS)))
    if issubclass(kind, dict):
        return [part for _, part in zip(range(3 * _MAX_ITEMS), dict.values(value), strict=False)]
    # A class that pickles itself may leave parts out on purpose. The engines' own wrappers pass all on.
    carries_all = base is object or type_name(base).startswith(
        ("dask.", "distributed.", "joblib.", "functools.partial")
    )
    if issubclass(kind, (set, frozenset)) or not (carries_all or type_name(kind) == "method"):
        return []
    return gc.get_referents(value)[: 3 * _MAX_ITEMS]
