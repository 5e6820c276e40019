"""Seconds summed by key."""

from typing import TypeVar

Key = TypeVar("Key")


class Totals(dict[Key, float]):
    """A `Counter` of floats."""

    def __missing__(self, key: Key) -> float:
        return 0.0

    def most_common(self, count: int) -> list[tuple[Key, float]]:
        return sorted(self.items(), key=lambda item: -item[1])[:count]
