"""The tasks of one name that a lane ran in streaks. To list each would cost as much as to run it."""

from __future__ import annotations

from math import frexp

from ..wire import GroupSums, ThreadWindow

_SAMPLED_TASKS = 125
"""After n tasks, this many in n are listed, as of other brief tasks."""


class TinyTasks:
    """The lane adds to the totals, and calls `pick` once `count` has reached `next_pick`."""

    __slots__ = ("_picked", "_told", "count", "next_pick", "seconds")

    def __init__(self) -> None:
        self.count = self.next_pick = 0
        self.seconds = 0.0
        self._picked: list[tuple[float, float]] = []
        self._told = 0, 0.0

    def pick(self, start: float, end: float) -> None:
        self._picked.append((start, end))
        # An irregular step, so that the sample does not lock on to a job's own rhythm.
        jitter = 0.5 + self.count * 0.618 % 1
        self.next_pick = self.count + int(jitter * self.count / _SAMPLED_TASKS)

    def has_untold(self) -> bool:
        return self.count > self._told[0]

    def add_to(self, window: ThreadWindow, name: str) -> int:
        """Those since the last window; returns how many. In the histogram they all have their mean time."""
        picked = self._picked[:]
        totals = self.count, self.seconds
        count, seconds = totals[0] - self._told[0], max(totals[1] - self._told[1], 0.0)
        if count:
            self._told = totals
            del self._picked[: len(picked)]
            mean_s = max(seconds / count, 1e-9)
            longest_s = max([mean_s, *(end - start for start, end in picked)])
            window.groups.append(GroupSums(name, count, count, seconds, longest_s, [(frexp(mean_s)[1], count)]))
            window.tasks += [(name, round(start, 6), round(end, 6), None) for start, end in picked]
        return count
