"""Dask's keys, as names and as checksums: a key may hold the job's data, so it is not kept."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any
from zlib import crc32

from ...accounting.accounts import Account
from ...wire import Key

MAX_NEEDS = 16
_DIGITS = str.maketrans("", "", "0123456789")


def group_of(key: Any) -> str:
    name = str(sys.modules["dask.utils"].key_split(key))[:80]
    # Keys that the user numbers, "fit17_score", are one group.
    return name if isinstance(key, tuple) or "-" in str(key) else name.translate(_DIGITS) or name


def checksum(key: Any) -> int:
    return crc32(str(key).encode("utf-8", "replace"))


def begin_task(account: Account, key: Any, needs: Iterable[Any]) -> None:
    account.chunk = str(key[1:]) if type(key) is tuple else ""
    account.begin_task(group_of(key), 1, Key(checksum(key), [checksum(need) for need in islice(needs, MAX_NEEDS)], []))
