"""Dask's keys, as names and as checksums: a key may hold the job's data, so it is not kept."""

from __future__ import annotations

import re
import sys
from _thread import _local  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Iterable
from itertools import islice
from time import perf_counter
from typing import Any
from zlib import crc32

from ...accounting.accounts import Account
from ...wire import Key, Part
from .partitions import Size, size_of

MAX_NEEDS = 16
ALL_STEPS, MAX_STEPS = 16, 48
"""Of one task. After the first number, only steps that take some time are kept."""
SHORTEST_STEP_S = 0.0005
_TOKEN = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGITS = str.maketrans("", "", "0123456789")


class _RunningTask(_local):
    def __init__(self) -> None:
        self.steps: list[tuple[Any, float, Size]] = []
        """Each step's key, how long into the task it ended, and the size of its result."""


_running = _RunningTask()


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


def begin_task(account: Account, key: Any, needs: Iterable[Any]) -> None:
    _running.steps = []
    inputs = [checksum(need) for need in islice(needs, MAX_NEEDS)]
    account.begin_task(group_of(key), 1, Key(checksum(key), inputs, [], []))


def note_step(account: Account, key: Any, result: Any) -> None:
    """A step has ended. The time of one that is left out counts for the next."""
    steps, until = _running.steps, perf_counter() - account.task_start
    if len(steps) < ALL_STEPS or (len(steps) < MAX_STEPS and until - steps[-1][1] > SHORTEST_STEP_S):
        steps.append((key, until, size_of(result)))


def note_result(account: Account, key: Any, result: Any) -> None:
    """The task's own step ends it."""
    steps, _running.steps = [*_running.steps, (key, perf_counter() - account.task_start, size_of(result))], []
    if account.key is None:
        return
    parts, repeatable = [], []
    index: tuple[Any, ...] = ()
    starts = [0.0, *(until for _, until, _ in steps[:-1])]
    for (step, until, size), start in zip(reversed(steps), reversed(starts), strict=True):
        # The steps of a fused array task go by their layer's name alone, and work on the chunk of the step after them.
        name, index = (step[0], step[1:]) if type(step) is tuple and step else (step, index)
        if type(name) is str:
            seconds = round(until - start, 5)
            piece = checksum((group_of(name), index))
            parts.append(Part(token_of(name), piece, seconds, *size))
            if seconds > SHORTEST_STEP_S and step is not key:
                repeatable.append((checksum((name, *index) if index else name), seconds))
    account.key.parts, account.key.steps = parts[::-1], repeatable[::-1]
