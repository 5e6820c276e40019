"""Dask's `async def` tasks. They run on the worker's event loop, so each gets an account that belongs to no thread."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from ...accounting.accounts import PHASES, SPILL, WAIT, WORK, Account
from ...accounting.tasks import TaskLog
from ...context import Probe
from ...wire import ThreadWindow, Window

AWAITING = SPILL
"""The phase of a task that is suspended. No lane spills, so the number is free."""


class TimedCoroutine:
    """Passes each step on to the coroutine. Not a generator, which would hold on to what it last yielded."""

    def __init__(self, coroutine: Any, account: Account) -> None:
        self._coroutine, self._account = coroutine, account

    def __await__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self.send(None)

    def send(self, value: Any) -> Any:
        self._account.switch(WORK)
        try:
            return self._coroutine.send(value)
        finally:
            self._account.switch(AWAITING)

    def throw(self, *error: Any) -> Any:
        self._account.switch(WORK)
        try:
            return self._coroutine.throw(*error)
        finally:
            self._account.switch(AWAITING)

    def close(self) -> None:
        self._coroutine.close()


class CoroutineLanes:
    def __init__(self, probe: Probe) -> None:
        self._accounts: list[Account] = []
        self._told: dict[Account, list[float]] = {}
        self._log = TaskLog(probe.guard)

    def free_lane(self, address: str) -> Account:
        for account in self._accounts:
            if account.task is None and account.worker == address:
                return account
        account = Account(perf_counter())
        account.become_lane("distributed")
        account.worker = address
        self._accounts.append(account)
        return account

    def tick(self, elapsed: float) -> None:
        pass

    def add_to(self, window: Window) -> None:
        # Threads have the positive numbers.
        window.coroutine_lanes = [
            self._window(-number, account)
            for number, account in enumerate(self._accounts[:], 1)
            if account.task is not None or account.ended
        ]

    def _window(self, number: int, account: Account) -> ThreadWindow:
        spent, phase, since = account.spent[:], account.phase, account.since
        spent[phase] += max(perf_counter() - since, 0.0)
        spent[WAIT] = 0.0  # The worker explains the time between tasks.
        nothing = [0.0] * len(PHASES)
        told, self._told[account] = self._told.get(account, nothing), spent
        wall = [round(now - before, 6) for now, before in zip(spent, told, strict=True)]
        window = ThreadWindow(number, "coroutine", wall, nothing, engine=account.engine, worker=account.worker)
        self._log.add_to(window, account)
        return window
