"""Dask's keys, as names and as checksums: a key may hold the job's data, so it is not recorded."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from itertools import islice
from time import perf_counter
from typing import Any
from zlib import crc32

from ...accounting.accounts import Account
from ...accounting.tasks import result_of
from ...wire import Key, Part
from .partitions import Size, size_of

MAX_NEEDS = 16
ALL_STEPS, MAX_STEPS = 16, 48
"""Of one task. After the first number, only steps that take some time are kept."""
SHORTEST_STEP_S = 0.0005
_TOKEN = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGITS = str.maketrans("", "", "0123456789")


def group_of(key: Any) -> str:
    name = str(sys.modules["dask.utils"].key_split(key))[:80]
    # Keys that the user numbers, "fit17_score", are one group.
    return name if isinstance(key, tuple) or "-" in str(key) else name.translate(_DIGITS) or name


def checksum(key: Any) -> int:
    return crc32(str(key).encode("utf-8", "replace"))


def token_of(name: str) -> int:
    """A layer's name holds a token, which the keys of its tasks keep when Dask fuses them or adds helpers."""
    token = _TOKEN.search(name)
    return checksum(token[0] if token else name)


class TaskNotes:
    """They become a `Key` with the next window. Many in a row take a fifth of the time that each takes by itself."""

    __slots__ = ("group", "has_result", "key", "needs", "steps")

    def __init__(self, key: Any, group: str, needs: list[Any]) -> None:
        self.key, self.group, self.needs = key, group, needs
        self.steps: list[tuple[Any, float, Size]] = []
        """Each step's key, how long into the task it ended, and the size of its result."""
        self.has_result = False

    def result(self) -> int:
        return result_of(self.make_key()) if len(self.steps) > 1 else checksum(self.key)

    def make_key(self) -> Key:
        key = Key(checksum(self.key), list(map(checksum, self.needs)), [], [])
        if self.has_result:
            self._add_steps(key)
        return key

    def _add_steps(self, key: Key) -> None:
        index: tuple[Any, ...] = ()
        for number in reversed(range(len(self.steps))):
            step, until, size = self.steps[number]
            start = self.steps[number - 1][1] if number else 0.0
            # The steps of a fused array task go by their layer's name alone, and work on the next step's chunk.
            name, index = (step[0], step[1:]) if type(step) is tuple and step else (step, index)
            if type(name) is str:
                seconds = round(until - start, 5)
                group = self.group if name is self.key else group_of(name)
                key.parts.insert(0, Part(token_of(name), checksum((group, index)), seconds, *size))
                if seconds > SHORTEST_STEP_S and step is not self.key:
                    key.steps.insert(0, (checksum((name, *index) if index else name), seconds))


def begin_task(account: Account, key: Any, needs: Iterable[Any]) -> None:
    group = group_of(key)
    account.begin_task(group, 1, TaskNotes(key, group, list(islice(needs, MAX_NEEDS))))


def note_step(account: Account, key: Any, result: Any) -> None:
    """A step has ended. The time of one that is left out counts for the next."""
    if type(account.key) is TaskNotes:
        steps, until = account.key.steps, perf_counter() - account.task_start
        if len(steps) < ALL_STEPS or (len(steps) < MAX_STEPS and until - steps[-1][1] > SHORTEST_STEP_S):
            steps.append((key, until, size_of(result)))


def note_result(account: Account, result: Any) -> None:
    """The task's own step ends it."""
    notes = account.key
    if type(notes) is TaskNotes:
        notes.steps.append((notes.key, perf_counter() - account.task_start, size_of(result)))
        notes.has_result = True
