"""A series that stays bounded however long the run is: its buckets double in width as it grows."""

import sys
from array import array
from collections import defaultdict
from collections.abc import Mapping
from operator import add
from typing import Generic, TypeVar

from diagnose.recording.model import MAX_BUCKETS, Series

FINEST_S = 0.025
Name = TypeVar("Name", bound=str)


def is_plausible(start: float, end: float) -> bool:
    """Of times in a run. A damaged record may hold any."""
    return -1e6 < start <= end < 1e8


def bucket_width(wall_s: float) -> float:
    """The narrowest bucket with which `wall_s` fits the bound."""
    width = FINEST_S
    while wall_s >= width * MAX_BUCKETS:
        width *= 2
    return width


class Buckets:
    __slots__ = ("first", "total", "values", "width")

    def __init__(self) -> None:
        self.width = FINEST_S
        self.first = 0
        self.values = array("d")
        self.total = 0.0

    def add(self, start: float, end: float, amount: float) -> None:
        """Spread `amount` evenly from `start` to `end`."""
        if not amount > 0:
            return
        self.total += amount
        start = max(start, 0.0)
        end = max(end, start)
        while end >= self.width * MAX_BUCKETS:
            self._double()
        width = self.width
        low, high = int(start / width), int(end / width)
        self._cover(low)
        values, offset = self.values, low - self.first
        if low == high:
            values[offset] += amount
            return
        rate = amount / (end - start)
        shares = array("d", (rate * width,)) * (high - low + 1)
        shares[0] = rate * max((low + 1) * width - start, 0.0)
        shares[-1] = rate * max(end - high * width, 0.0)
        # Amounts mostly come in the order of time, so all but their first bucket is new.
        known = len(values) - offset
        for index, share in enumerate(shares[:known], offset):
            values[index] += share
        values += shares[known:]

    def level(self, start: float, end: float, value: float) -> None:
        """A gauge that stood at `value` from `start` to `end`."""
        self.add(start, end, value * (end - start))

    def copy(self) -> "Buckets":
        twin = Buckets()
        twin.width, twin.first, twin.values, twin.total = self.width, self.first, self.values[:], self.total
        return twin

    def series(self, width: float) -> Series:
        """As recorded, in buckets of `width`, which `bucket_width` gave. What lies past the last one joins it."""
        if not self.values:
            return Series()
        if width > self.width:
            wider = self.copy()
            while wider.width < width:
                wider._double()
            return wider.series(width)
        if width == self.width:
            first, merged = self.first, array("f", self.values)
        else:
            scale = self.width / width
            first = min(int(self.first * scale), MAX_BUCKETS - 1)
            last = min(int((self.first + len(self.values) - 1) * scale), MAX_BUCKETS - 1)
            merged = array("f", bytes(4 * (last - first + 1)))
            for index, value in enumerate(self.values, self.first):
                merged[min(int(index * scale), last) - first] += value
        if sys.byteorder == "big":
            merged.byteswap()
        return Series(first, merged.tobytes())

    def _cover(self, bucket: int) -> None:
        if not self.values:
            self.first = bucket
        elif bucket < self.first:
            self.values[:0] = array("d", bytes(8 * (self.first - bucket)))
            self.first = bucket
        missing = bucket - self.first + 1 - len(self.values)
        if missing > 0:
            self.values.frombytes(bytes(8 * missing))

    def _double(self) -> None:
        values = self.values
        if values:
            if self.first % 2:
                values.insert(0, 0.0)
            if len(values) % 2:
                values.append(0.0)
            self.values = array("d", map(add, values[::2], values[1::2]))
        self.first //= 2
        self.width *= 2


class NamedBuckets(Generic[Name]):
    """Several amounts over time."""

    def __init__(self) -> None:
        self.buckets: defaultdict[Name, Buckets] = defaultdict(Buckets)

    def add(self, start: float, end: float, amounts: Mapping[Name, float]) -> None:
        for name, amount in amounts.items():
            if amount > 0:
                self.buckets[name].add(start, end, amount)

    def total(self, name: Name) -> float:
        return self.buckets[name].total if name in self.buckets else 0.0

    def series(self, width: float) -> dict[Name, Series]:
        return {name: buckets.series(width) for name, buckets in self.buckets.items() if buckets.total}
