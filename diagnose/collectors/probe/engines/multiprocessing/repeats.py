"""Gives a pool's task a key, as Dask's have: the same for the same function, arguments and result.

The result is part of it, so that a function that draws random numbers or reads changing state is no repeat.
"""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from time import perf_counter
from typing import Any

from ...accounting.accounts import Account
from ...inspection.checksums import Checksummer, FunctionType, UnreadableError
from ...inspection.sizes import type_name
from ...wire import Key

SHORTEST_TASK_S = 0.004  # After a shorter task none is looked at, which keeps the cost to a few percent at worst.
MAX_CALLS = 32  # A larger chunk is compared as a whole.


def note_call(account: Account, function: Any, args: Any, kwargs: Any) -> None:
    """Before the task runs, since it may change its arguments."""
    account.call_checksums = None
    _, start, end, _, _ = account.last_ended
    if account.tasks and end - start < SHORTEST_TASK_S:
        return
    checksummer = Checksummer()
    shared, calls = _chunk_of(function, args) or ((function, kwargs), [args])
    try:
        base = checksummer.of(shared)
        account.call_checksums = [checksummer.of(call, base) for call in _one_by_one(calls)]
    except UnreadableError:
        return


def note_result(account: Account, result: Any) -> None:
    calls, account.call_checksums = account.call_checksums, None
    is_chunk = type(result) is list and len(result) == account.items
    results = result if is_chunk else [result]
    # A function that returns nothing, or only whether it worked, is called for its effects.
    if not calls or account.key is not None or all(each is None or type(each) is bool for each in results[:MAX_CALLS]):
        return
    checksummer = Checksummer()
    try:
        keys = [checksummer.of(each, call) for each, call in zip(_one_by_one(results), calls, strict=False)]
    except UnreadableError:
        return
    each_s = round((perf_counter() - account.task_start) / len(keys), 5)
    account.key = Key(Checksummer().of(keys), [], [(key, each_s) for key in keys], [])


def _one_by_one(values: Any) -> Any:
    return values if len(values) <= MAX_CALLS else [values]


def _chunk_of(function: Any, args: Any) -> tuple[object, Any] | None:
    """What the calls of a chunk share, and their own arguments."""
    if type(function) is FunctionType and function.__name__ in ("mapstar", "starmapstar"):
        return args[0][0], args[0][1]
    if type(function) is partial and type(function.func) is FunctionType:
        return (function.args, args[0]) if function.func.__name__ == "_process_chunk" else None
    if type_name(function) == "BatchedCalls":
        return None, function.items
    wrapped = vars(function).get("func") if type_name(function) == "_TracebackCapturingWrapper" else None
    return _chunk_of(wrapped, args) if wrapped else None
