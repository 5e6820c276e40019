"""Seconds summed by key."""

from collections.abc import Iterable
from typing import TypeVar

Key = TypeVar("Key")


class Totals(dict[Key, float]):
    """A `Counter` of floats."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[Key, float]]) -> "Totals[Key]":
        totals: Totals[Key] = cls()
        for key, amount in pairs:
            totals[key] += amount
        return totals

    def __missing__(self, key: Key) -> float:
        return 0.0

    def most_common(self, count: int) -> list[tuple[Key, float]]:
        return sorted(self.items(), key=lambda item: -item[1])[:count]
