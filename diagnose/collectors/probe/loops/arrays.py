"""Copies a bounded number of elements out of NumPy arrays, as steps of an atomic read."""

from __future__ import annotations

import time
from _operator import and_, attrgetter, floordiv, getitem, gt, mul, or_
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice, repeat
from typing import Any

from ..inspection.atomic import AtomicRead, have_type

Elements = tuple[bytes, str, tuple[int, ...], int]
"""Their bytes, their `struct` code, the array's shape, and the step between them."""

# NumPy keeps the GIL for fewer than 500 elements.
MAX_ELEMENTS = 400
_SAMPLED_ELEMENTS = 96
_MAX_ARRAYS = 64
_REAL_NUMBERS = frozenset("?bBhHiIlLqQefd")
_MEMORYVIEW = frozenset([id(memoryview)])
_PLAIN_BUFFERS = frozenset([id(bytes), id(bytearray)])
_MAX_OWNERS = 3


def copy_elements(read: AtomicRead, numpy: Any, values: list[Any]) -> Iterator[tuple[int, Elements]]:
    """For the arrays among `values`, by position. It is to be consumed after the read."""
    ndarray = numpy.ndarray
    positions, arrays = read.select(values, _are_arrays(numpy, values))
    dtypes = read.hold(map(ndarray.dtype.__get__, islice(arrays, _MAX_ARRAYS)))
    are_real = map(_REAL_NUMBERS.__contains__, map(attrgetter("char"), dtypes))
    are_plain = map(and_, are_real, map(attrgetter("isnative"), dtypes))
    chosen, arrays = read.select(arrays, map(and_, are_plain, _memory_is_there(read, numpy, arrays)))
    views = read.hold(map(ndarray.view, arrays, repeat(ndarray)))  # These run no code of a subclass.
    sizes = read.keep(map(attrgetter("size"), views))
    strides = map(mul, map(gt, sizes, repeat(MAX_ELEMENTS)), map(floordiv, sizes, repeat(_SAMPLED_ELEMENTS)))
    steps = read.keep(map(or_, strides, repeat(1)))  # An odd step seldom stays in one column.
    elements = map(getitem, map(attrgetter("flat"), views), map(slice, repeat(None), repeat(None), steps))
    data = read.keep(map(ndarray.tobytes, elements))
    codes = read.keep(map(attrgetter("dtype.char"), views))
    shapes = read.keep(map(attrgetter("shape"), views))
    return zip(map(positions.__getitem__, chosen), zip(data, codes, shapes, steps, strict=True), strict=True)


def _are_arrays(numpy: Any, values: Iterable[Any]) -> Iterator[bool]:
    return map(issubclass, map(type, values), repeat(numpy.ndarray))


def _memory_is_there(read: AtomicRead, numpy: Any, arrays: list[Any]) -> Iterator[bool]:
    """Reading a mapped file would wait for the disk, and shared memory that was closed would crash the job."""
    owners = read.hold(arrays)
    sure: list[int] = []
    for _ in range(_MAX_OWNERS):
        positions, found = read.select(owners, _are_arrays(numpy, owners))
        read.extend(sure, compress(positions, map(attrgetter("owndata"), map(numpy.ndarray.flags.__get__, found))))
        read.assign(owners, positions, map(numpy.ndarray.base.__get__, found))
        positions, found = read.select(owners, have_type(owners, _MEMORYVIEW))
        read.assign(owners, positions, map(attrgetter("obj"), found))
    return map(or_, have_type(owners, _PLAIN_BUFFERS), map(sure.__contains__, count()))


def subnormal_penalty(numpy: Any) -> float:
    """How many times longer this CPU takes to multiply subnormal floats."""

    def fastest(value: float) -> float:
        array, best = numpy.full(480, value), 1.0
        for _ in range(25):
            start = time.perf_counter()
            array * 0.75
            best = min(best, time.perf_counter() - start)
        return max(best, 1e-9)

    with numpy.errstate(all="ignore"):
        return fastest(1e-310) / fastest(1.0)
