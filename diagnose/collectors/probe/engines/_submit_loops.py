"""Calls that hand out one task each. In a loop, the line and the task's name are found once, and not for each task."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from _weakref import ref
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

from ..accounting.accounts import Account
from ..accounting.traffic import Site, Submission
from ..context import Probe
from ..inspection.places import USER
from ._wrappers import Function, name_of, note_submission, plain_name

_CHUNK_RUNNER = "_process_chunk"  # `Executor.map` has noted the function beneath it.


class _SubmitLoop:
    """What a call must share with the last one to count as its repeat."""

    __slots__ = ("code", "entry", "name", "offset", "pool", "site")

    def __init__(self, caller: FrameType, pool: object, name: str, site: Site, entry: Submission | None) -> None:
        self.code, self.offset, self.pool = ref(caller.f_code), caller.f_lasti, ref(pool)
        self.name, self.site, self.entry = name, site, entry


def submitting_one(probe: Probe, api: str, admit: Callable[[Any, Any], bool] | None = None) -> Function:
    """As `submitting`. `admit(pool, function)` says whether the call is worth noting."""

    def note(account: Account, caller: FrameType | None, pool: Any, function: Any, args: Any) -> Submission | None:
        account.submit_loop = None
        name = name_of(function, args)[0]
        entry = note_submission(probe, account, api, (name,), 1)
        outer_name = _outer_name(function)
        if caller is None or outer_name is None or outer_name not in (name, _CHUNK_RUNNER):
            return entry
        # A library's line may stand for another line of the user's each time.
        is_settled = entry is not None and not entry.times_left and probe.places.owner(caller.f_code) == USER
        if is_settled or account.submitting:
            account.submit_loop = _SubmitLoop(caller, pool, outer_name, probe.traffic.last_site, entry)
        return entry

    def submit(original: Function, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        account, entry, is_noted = probe.local.account, None, True
        try:
            caller, loop = sys._getframe(1).f_back, account.submit_loop  # Above the trampoline.
            if (
                loop is not None
                and caller is not None
                and loop.offset == caller.f_lasti
                and loop.code() is caller.f_code
                and loop.site is probe.traffic.last_site
                and loop.pool() is pool
                and loop.name == _outer_name(function)
                and account.submitting == (loop.entry is None)
            ):
                if entry := loop.entry:
                    entry.calls += 1
                    entry.tasks += 1
            elif is_noted := admit is None or admit(pool, function):
                entry = note(account, caller, pool, function, args)
        except Exception as error:
            probe.note_fault(api, error)
        if not is_noted:
            return original(pool, function, *args, **kwargs)
        nested, account.submitting, began = account.submitting, True, perf_counter()
        try:
            return original(pool, function, *args, **kwargs)
        finally:
            account.submitting = nested
            if entry is not None:
                entry.seconds += perf_counter() - began

    return submit


def _outer_name(function: Any) -> str | None:
    return plain_name(function.func if type(function) is partial else function)
