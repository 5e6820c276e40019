"""What is big inside a message. It reads objects' storage directly and runs none of the job's code."""

from __future__ import annotations

import gc
import sys
from itertools import islice
from typing import Any

from ..wire import Subject

_SAMPLED = 6
_MAX_VISITS = 1_500
_MAX_DEPTH = 14
_CONTAINERS = (list, tuple, set, frozenset)
_OPAQUE = (type, type(sys), type(len), type((lambda: 0).__code__))
_FUNCTION = type(lambda: 0)
_WRAPPER_MODULES = ("builtins", "functools", "multiprocessing", "concurrent", "joblib", "loky", "dask", "distributed")
_PICKLING_METHODS = frozenset(("__getstate__", "__reduce__", "__reduce_ex__"))
# They pickle themselves in their own way too, but hold nothing that the survey does not find.
_OPEN_MODULES = (*_WRAPPER_MODULES, "collections", "datetime", "enum", "numpy", "pandas", "pathlib", "pyarrow", "re")
_SEND_FUNCTIONS_WHOLE = ("dask", "distributed", "joblib.externals.loky", "loky")
_TRIAL_BYTES = 1e6
_PANDAS_CACHE = sys.intern("_item_cache")  # Before pandas 3: the columns once more, which are not pickled.
_type_name = vars(type)["__name__"].__get__
_type_module = vars(type)["__module__"].__get__
_type_mro = vars(type)["__mro__"].__get__
_type_vars = vars(type)["__dict__"].__get__


def type_name(value: object) -> str:
    return str(_type_name(type(value)))


def class_name(kind: type) -> str:
    return str(_type_name(kind))


def type_module(value: object) -> str:
    return str(_type_module(type(value)))


def _array_fact(value: object, fact: str) -> Any:
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    return vars(ndarray)[fact].__get__(value) if ndarray and issubclass(type(value), ndarray) else None


def _buffer_bytes(value: Any) -> Any:
    """Of an array of NumPy's or Arrow's, whose data is no Python object. None for all else."""
    if type_module(value) == "pyarrow.lib" and hasattr(type(value), "get_total_buffer_size"):
        return value.get_total_buffer_size()
    return _array_fact(value, "nbytes")


def _may_hide_data(value: object) -> bool:
    """A tree of scikit-learn's or a shape of Shapely's keeps it in memory of its own, and hands it over to pickle."""
    if (dtype := _array_fact(value, "dtype")) is not None:
        return bool(dtype.hasobject)
    classes = (kind for kind in _type_mro(type(value)) if _package_of(kind) not in _OPEN_MODULES)
    return any(not _PICKLING_METHODS.isdisjoint(_type_vars(kind)) for kind in classes)


def _package_of(kind: type) -> str:
    return str(_type_module(kind)).partition(".")[0].lstrip("_")


def _length(value: Any) -> int | None:
    base: Any = next((base for base in (dict, *_CONTAINERS) if issubclass(type(value), base)), None)
    return base.__len__(value) if base else None


def shape_of(value: object) -> str | None:
    shape = _array_fact(value, "shape")
    if shape is not None:
        return f"{' × '.join(f'{n:,}' for n in shape) or 'scalar'} {_array_fact(value, 'dtype').name}"
    length = _length(value)
    if length is None:
        return None
    return "1 item" if length == 1 else f"{length:,} items"


def _attributes(value: object) -> list[tuple[str | None, Any]]:
    if isinstance(getattr(type(value), "__dictoffset__", 0), int) and type(value).__dictoffset__:
        for base in type(value).__mro__:
            getter = vars(base).get("__dict__")
            if type(getter).__name__ == "getset_descriptor":
                held = getter.__get__(value)  # type: ignore[union-attr]
                # A compiled class, such as a block of pandas, keeps its data beside its dict.
                beside = [(None, part) for _, part in _referents(value) if part is not held]
                named = [pair for pair in islice(dict.items(held), 200) if pair[0] is not _PANDAS_CACHE]
                return [*named, *beside]
    return _referents(value)


def _referents(value: object) -> list[tuple[str | None, Any]]:
    return [(None, part) for part in gc.get_referents(value)[:200]]


class _Survey:
    """Estimates sizes, visiting few objects however many there are."""

    def __init__(self, with_globals: bool = False, hidden_bytes: float = 0.0) -> None:
        """`with_globals`: a function of the script is sent by value, with the globals that it names.

        `hidden_bytes` are added for each object that may hold more than can be seen.
        """
        self._with_globals, self._hidden_bytes = with_globals, hidden_bytes
        self._sizes: dict[int, float] = {}
        self._held: list[object] = []

    def parts(self, value: Any) -> list[tuple[str | None, Any]]:
        kind = type(value)
        if issubclass(kind, dict):
            return [(None, item) for item in islice(dict.values(value), self._width(value))]
        for base in _CONTAINERS:
            if issubclass(kind, base):
                return [(None, item) for item in islice(base.__iter__(value), self._width(value))]  # type: ignore[arg-type, call-overload, unused-ignore]
        if type_name(value) == "BatchedCalls":
            return [(None, vars(value).get("items"))]
        if kind is _FUNCTION:
            return [(None, part) for part in (value.__closure__, value.__defaults__, *self._globals_of(value))]
        if issubclass(kind, _OPAQUE) or type_name(value) in ("Future", "Client", "frame", "generator"):
            return []
        return [] if _buffer_bytes(value) is not None else _attributes(value)

    def size(self, value: Any, depth: int = 0) -> float:
        if type(value) in (bytes, str, bytearray):
            return len(value) + 2
        if value is None or type(value) in (int, float, bool):
            return 6
        if id(value) in self._sizes or depth > _MAX_DEPTH or len(self._sizes) > _MAX_VISITS:
            return self._sizes.get(id(value), 0)
        self._sizes[id(value)] = 0
        self._held.append(value)
        size = _buffer_bytes(value)
        if size is None:
            parts = [part for _, part in self.parts(value)]
            size = sum(self.size(part, depth + 1) for part in {id(part): part for part in parts}.values())
            length = _length(value)
            if length and parts:
                size = size * length / len(parts) + (8 if issubclass(type(value), dict) else 1) * length
        if self._hidden_bytes and _may_hide_data(value):
            size += self._hidden_bytes
        self._sizes[id(value)] = size
        return float(size)

    def _globals_of(self, function: Any) -> list[object]:
        if not self._with_globals or type(function.__module__) is not str or function.__module__ != "__main__":
            return []
        code = function.__code__
        # Comprehensions and inner functions have code of their own.
        inner = [each for each in code.co_consts[:200] if type(each) is type(code)]
        names = [name for each in (code, *inner) for name in each.co_names]
        named = (dict.get(function.__globals__, name) for name in names[:200])
        return [value for value in named if value is not function]

    def heaviest(self, value: Any) -> tuple[str | None, Any]:
        return max(self.parts(value), key=lambda part: self.size(part[1]), default=(None, None))

    @staticmethod
    def _width(value: Any) -> int:
        return 32 if (_length(value) or 0) <= 32 else _SAMPLED


def estimate(value: object, with_globals: bool = False) -> int:
    return int(_Survey(with_globals).size(value))


def _survey_of(message: object, pickled_bytes: int) -> _Survey:
    """Where most of the bytes are not found, they are shared among the objects that may hide them."""
    task = message[0] if type(message) is tuple and message else message  # Dask pairs a task with its inputs.
    with_globals = type_module(task).startswith(_SEND_FUNCTIONS_WHOLE)
    plain = _Survey(with_globals)
    seen = plain.size(message)
    if 2 * seen >= pickled_bytes:
        return plain
    hiding = (_Survey(with_globals, _TRIAL_BYTES).size(message) - seen) / _TRIAL_BYTES
    return _Survey(with_globals, (pickled_bytes - seen) / hiding) if hiding > 0.5 else plain


def describe(message: object, pickled_bytes: int = 0) -> tuple[int, Subject]:
    """The id of the object that makes `message` big, beneath the engine's wrapping, and facts about it."""
    survey, subject = _survey_of(message, pickled_bytes), message
    for _ in range(_MAX_DEPTH):
        if _package_of(type(subject)) not in _WRAPPER_MODULES:
            break
        part = survey.heaviest(subject)[1]
        length = _length(subject)
        is_data = length is not None and (length > 32 or survey.size(part) < 0.02 * survey.size(subject))
        is_graph = type_module(part).startswith(("dask", "joblib"))
        if part is None or survey.size(part) < 256 or (is_data and not is_graph):
            break
        subject = part
    facts = Subject(type_name(subject), shape_of(subject))
    name, part = survey.heaviest(subject)
    if isinstance(name, str) and not name.startswith("_mgr") and survey.size(part) >= 0.1 * survey.size(subject):
        while _length(part) is None and _array_fact(part, "nbytes") is None and name.count(".") < 3:
            inner_name, inner = survey.heaviest(part)
            if not isinstance(inner_name, str) or survey.size(inner) < 0.5 * survey.size(part):
                break
            name, part = f"{name}.{inner_name}", inner
        facts.part, facts.part_type = name, type_name(part)
        facts.part_shape, facts.part_bytes = shape_of(part), int(survey.size(part))
    elif _length(subject) and _is_numpy_scalar(item := _first_leaf(survey, subject)):
        facts.part_type = type_name(item)
    return id(subject), facts


def _first_leaf(survey: _Survey, value: object) -> object:
    for _ in range(_MAX_DEPTH):
        if not _length(value):
            break
        value = survey.heaviest(value)[1]
    return value


def _is_numpy_scalar(value: object) -> bool:
    number = getattr(sys.modules.get("numpy"), "number", None)
    return number is not None and issubclass(type(value), number)
