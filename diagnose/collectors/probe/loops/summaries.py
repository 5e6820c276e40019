"""A few figures about each number, array and list among a function's variables."""

from __future__ import annotations

import sys
from _operator import add, floordiv, getitem, mul
from _struct import calcsize, unpack
from itertools import chain, islice, repeat
from typing import Any

from ..inspection.atomic import AtomicRead, have_type
from ..inspection.objects import loaded_numpy, number, scalar
from ..loop_records import Array, NotFinite, Summary
from .arrays import MAX_ELEMENTS, Elements, copy_elements

_SAMPLED_ITEMS = 17
_MAX_PARTS = 6
_CHECKSUM_BITS = 0xFFFFFFFFFFFF
_SMALLEST_NORMAL = {"d": sys.float_info.min, "f": 2.0**-126}
_DICT = frozenset([id(dict)])
_SEQUENCES = frozenset([id(list), id(tuple)])


class Summaries:
    """Made before an atomic read of `values`, and asked after it."""

    def __init__(self, read: AtomicRead, values: list[Any]) -> None:
        numpy = loaded_numpy()
        values = read.hold(values)
        self._dicts, dicts = read.select(values, have_type(values, _DICT))
        read.assign(values, self._dicts, map(tuple, map(islice, map(dict.values, dicts), repeat(MAX_ELEMENTS + 1))))
        self._spread_sequences(read, values)
        self._scalars = []
        for kind, codes in ((float, "efd"), (int, "?bBhHiIlLqQ")):
            kinds = [kind, bool] if kind is int else [kind]
            kinds += [numpy.dtype(code).type for code in codes] if numpy else []
            positions, found = read.select(values, have_type(values, frozenset(map(id, kinds))))
            copies = read.keep(map(mul, map(kind, found), repeat(1)))
            self._scalars.append(zip(positions, copies, strict=True))
        self._found_arrays = copy_elements(read, numpy, values) if numpy else iter(())

    def _spread_sequences(self, read: AtomicRead, values: list[Any]) -> None:
        """Some items of each list, and then its last two, go to the end of `values`."""
        self._first_item = read.keep(map(len, (values,)))
        self._sequences, sequences = read.select(values, have_type(values, _SEQUENCES))
        self._lengths = read.keep(map(len, sequences))
        steps = map(max, map(floordiv, self._lengths, repeat(_SAMPLED_ITEMS)), repeat(1))
        spread = map(getitem, sequences, map(slice, repeat(0), repeat(-2), steps))
        chosen = read.hold(map(add, spread, map(getitem, sequences, repeat(slice(-2, None)))))
        self._counts = read.keep(map(len, chosen))
        read.extend(values, chain.from_iterable(chosen))

    def collect(self, before: list[Summary]) -> list[Summary]:
        """For each value a number, a summary of an array, or None. `before` are the last ones, to spare work."""
        numbers = dict(chain(*self._scalars))
        arrays = dict(self._found_arrays)
        summaries: list[Summary] = [None] * len(before)
        for position, last in enumerate(before):
            if position in arrays:
                summaries[position] = _of_array(arrays[position], last)
            elif (found := scalar(numbers.get(position))) is not None:
                summaries[position] = number(found)
        start = self._first_item[0]
        for position, length, count in zip(self._sequences, self._lengths, self._counts, strict=True):
            items, start = range(start, start + count), start + count
            if not items or (position in self._dicts and length > MAX_ELEMENTS):
                continue
            if items[0] in numbers:
                summaries[position] = _of_numbers([scalar(numbers.get(item)) for item in items], length)
            elif items[0] in arrays:
                summaries[position] = _of_layers([arrays.get(item) for item in items[:_MAX_PARTS]], length)
        return summaries


def _of_array(elements: Elements, before: Summary) -> Summary:
    data, code, shape, step = elements
    checksum = hash(data) & _CHECKSUM_BITS
    if isinstance(before, Array) and before.checksum == checksum:
        return before
    values = unpack(f"{len(data) // calcsize(code)}{code}", data)
    if not values:
        return None
    if not shape:
        return number(values[0] + 0)
    level, subnormal = _magnitudes(values, _SMALLEST_NORMAL.get(code, 0.0))
    return Array(checksum, level, subnormal, _dtype_name(code), str(shape), whole=step == 1)


def _dtype_name(code: str) -> str:
    bits = 8 * calcsize(code)
    if code == "?":
        return f"bool{bits}"
    if code in "efd":
        return f"float{bits}"
    return f"uint{bits}" if code.isupper() else f"int{bits}"


def _of_numbers(values: list[Any], length: int) -> Array | None:
    """As an array, with its length and its first and last two entries: it may be a history."""
    if None in values:
        return None
    level, subnormal = _magnitudes(values, sys.float_info.min)
    checksum = hash(tuple(value if value == value else None for value in values)) & _CHECKSUM_BITS
    summary = Array(checksum, level, subnormal, "float64", f"({length},)", length == len(values), length)
    summary.first, summary.last = number(values[0]), number(values[-1])
    if length > 1:
        summary.last_but_one = number(values[-2])
    return summary


def _of_layers(layers: list[Elements | None], length: int) -> Array | None:
    """The layers of a model count as one array."""
    summaries = [_of_array(layer, None) for layer in layers if layer]
    parts = [summary for summary in summaries if isinstance(summary, Array)]
    if len(parts) < len(layers):
        return None
    return Array(
        checksum=hash(tuple(part.checksum for part in parts)) & _CHECKSUM_BITS,
        level=number(sum(float(part.level) for part in parts) / len(parts)),
        subnormal=max(part.subnormal for part in parts),
        dtype=parts[0].dtype,
        shape="1 array" if length == 1 else f"{length} arrays",
        whole=length == len(parts) and all(part.whole for part in parts),
    )


def _magnitudes(values: Any, smallest_normal: float) -> tuple[float | NotFinite, float]:
    # Plain Python: NumPy's arithmetic would print warnings about overflow on the job's stderr.
    sizes = list(map(abs, values))
    subnormal = 0
    if min(filter(None, sizes), default=1.0) < smallest_normal:
        subnormal = sum(0 < size < smallest_normal for size in sizes)
    return number(sum(sizes) / len(sizes)), round(subnormal / len(sizes), 4)
