"""Tasks that raised. Only the error's class and line are kept, since its message may hold the job's data."""

from __future__ import annotations

from _weakref import ref
from time import perf_counter

from ..inspection.places import USER, Places
from ..inspection.sizes import type_name
from ..wire import Line, TaskErrors
from .accounts import Account

_TOLD_AT_ONCE = 100
_LONG_TASK_S = 0.002  # Beside such a task, a record of its own costs next to nothing.
_traceback_of = vars(BaseException)["__traceback__"].__get__  # It runs none of the code of a subclass.


class ErrorLog:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._seen = 0
        self._untold: list[tuple[tuple[str, str, Line | None], float]] = []

    def note(self, account: Account, error: BaseException) -> list[TaskErrors]:
        """Returns what to send now: a pool may end this process before its next window."""
        if account.task is None or not issubclass(type(error), Exception):  # Ctrl-C is no fault of the task's.
            return []
        seconds = max(perf_counter() - account.task_start, 0.0)
        self._untold.append(((account.task, type_name(error)[:80], self._users_line(error)), seconds))
        self._seen += 1
        return self.drain() if self._seen <= _TOLD_AT_ONCE or seconds >= _LONG_TASK_S else []

    def drain(self) -> list[TaskErrors]:
        sums: dict[tuple[str, str, Line | None], TaskErrors] = {}
        while self._untold:
            try:
                kind, seconds = self._untold.pop()
            except IndexError:  # Another thread was first.
                break
            entry = sums.get(kind) or sums.setdefault(kind, TaskErrors(perf_counter(), *kind))
            entry.count += 1
            entry.seconds += seconds
        return list(sums.values())

    def _users_line(self, error: BaseException) -> Line | None:
        """The innermost."""
        line, traceback = None, _traceback_of(error)
        while traceback is not None:
            code = self._places.code(ref(traceback.tb_frame.f_code))
            if code.owner == USER:
                line = code.place(traceback.tb_lasti)
            traceback = traceback.tb_next
        return line
