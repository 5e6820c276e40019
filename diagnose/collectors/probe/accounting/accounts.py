"""Each thread's time by phase. Hooks write here on the job's hot path, so they read one clock and no more."""

from __future__ import annotations

from time import perf_counter
from typing import Any, Protocol

from ..wire import Key, ThreadRole
from .tiny_tasks import TinyTasks


class KeyNotes(Protocol):
    """What a `Key` is made from, if its task is listed."""

    def make_key(self) -> Key: ...

    def result(self) -> int:
        """As `result_of` its key, but mostly without making that."""


LazyKey = Key | KeyNotes | None
"""Checksums of a task's key, inputs and steps, or what makes them."""
EndedTask = tuple[str, float, float, int, LazyKey]
"""Name, start, end, calls of the user's function, and Dask's key."""

WORK, WAIT, SERIALIZE, SEND, STARTUP, SPILL = PHASES = range(6)
"""WORK is a lane's task, or whatever another thread does on its own; samples tell what it was."""


class _Discarding(list):  # type: ignore[type-arg]
    def append(self, task: object) -> None:
        pass


class Account:
    __slots__ = (
        "call_checksums",
        "call_site",
        "calls",
        "claimed",
        "ended",
        "engine",
        "flow",
        "flow_task",
        "in_pool",
        "items",
        "job",
        "key",
        "last_ended",
        "loops_on_queue",
        "meter",
        "moved",
        "native_id",
        "phase",
        "role",
        "sends",
        "serves",
        "since",
        "spent",
        "streak",
        "streak_began",
        "streak_length",
        "streak_name",
        "streak_tasks",
        "submit_loop",
        "submitted_names",
        "submitting",
        "tally",
        "task",
        "task_s",
        "task_start",
        "tasks",
        "ticket",
        "tiny_tasks",
        "told_until",
        "worker",
    )

    def __init__(self, opened: float) -> None:
        self.since = opened
        self.phase = WORK
        self.spent = [0.0] * len(PHASES)
        self.native_id: int | None = None
        self.claimed = False
        """The thread itself has used this account, so another thread with its ident is a new one."""
        self.meter: Any = None
        """The sampler's own notes on this thread."""
        self.role: ThreadRole | None = None
        self.engine: str | None = None
        """Set for a lane."""
        self.worker: str | None = None
        """The address of the Dask worker that the lane belongs to."""
        self.loops_on_queue = False
        """A child's main thread: each item that it takes from a queue is a task."""
        self.in_pool = False
        self.ticket: Any = None
        """What marks the result of the pool task that is running."""
        self.submitting = False
        self.submitted_names: tuple[str, ...] = ()
        self.submit_loop: Any = None
        """The last call that handed out one task, if its repeats need only be counted."""
        self.sends: tuple[str, str | None] | None = None
        """Set while an engine puts its own messages on a queue: their kind of payload, and their task."""
        self.call_site: Any = None
        """The line that last sent an item through a queue or a pipe."""
        self.serves = False
        """A thread of a manager: its replies are counted by those who asked."""
        self.flow: Any = None
        """Where the last small message was counted, to spare the next one the look-up."""
        self.flow_task: Any = None
        self.streak = 0
        """How many more tiny tasks of the pool's call `job`, or of the same function, take the short cut."""
        self.streak_length = 0
        self.streak_began = 0.0
        self.job = -1
        self.tiny_tasks: dict[str, TinyTasks] = {}
        """By name. They are not in `ended`."""
        self.streak_tasks: Any = None
        """The one of those that the streak adds to."""
        self.streak_name = ""
        self.moved = 0
        self.tally: Any = None
        self.task: str | None = None
        self.task_start = 0.0
        self.items = 1
        self.key: LazyKey = None
        self.call_checksums: list[int] | None = None
        """Of the calls in the pool's task that is running. With their results they become its key."""
        self.tasks = self.calls = 0
        self.task_s = 0.0
        self.last_ended: EndedTask = ("", 0.0, 0.0, 0, None)
        self.ended: list[EndedTask] = []
        self.told_until = 0.0
        """The end of the last task that was taken from `ended` for a window."""

    def switch(self, phase: int) -> int:
        now = perf_counter()
        previous = self.phase
        self.spent[previous] += now - self.since
        self.since = now
        self.phase = phase
        return previous

    def begin_task(self, name: str, items: int = 1, key: KeyNotes | None = None) -> None:
        now = perf_counter()  # As `switch`, but this runs for every task, where a call counts.
        self.spent[self.phase] += now - self.since
        self.since = self.task_start = now
        self.phase = WORK
        self.items = items
        self.key = key
        self.task = name

    def end_task(self, phase: int) -> None:
        now = perf_counter()
        self.spent[self.phase] += now - self.since
        self.since = now
        self.phase = phase
        name = self.task
        if name is not None:
            self.task = None
            self.last_ended = task = (name, self.task_start, now, self.items, self.key)
            self.ended.append(task)
            self.tasks += 1
            self.calls += self.items
            self.task_s += now - self.task_start

    def has_untold_tasks_besides(self, name: str | None) -> bool:
        """Whether the next window begins with tasks of another name."""
        if self.ended and self.ended[0][0] != name:
            return True
        return any(tiny.has_untold() for other, tiny in self.tiny_tasks.items() if other != name)

    def is_the_jobs(self) -> bool:
        """And not only an engine's own thread. For the sampler, once it has a meter here."""
        return bool(self.engine or self.role == "main" or self.meter.runs_user_code)

    def close(self) -> None:
        self.ended, self.tally = _Discarding(), None

    def become_lane(self, engine: str) -> None:
        """What the thread did until now was waiting for its first task."""
        self.engine = engine
        self.spent[WAIT] += self.spent[WORK]
        self.spent[WORK] = 0.0
        self.phase = WAIT
