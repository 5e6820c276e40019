"""Runs of tiny tasks, of which only sums and a sample are kept. One in each run takes the full hooks."""

from __future__ import annotations

from time import perf_counter

from .accounts import WAIT, WORK, Account
from .tasks import BRIEF_TASK_S
from .tiny_tasks import TinyTasks

FIRST_TASKS = 200
"""Of each lane: these are always measured in full."""
NO_JOB = -1
_SHORTEST_STREAK, _LONGEST_STREAK = 127, 2047
"""In tasks. The full hooks have left the processor's caches by the next one, which then costs as much as a hundred."""
_QUICK_STREAK_S = 0.04  # Longer ones would leave the tally's times far behind.


def begin_streak(account: Account, job: int) -> None:
    was_quick = account.since - account.streak_began < _QUICK_STREAK_S
    length = min(2 * account.streak_length + 1, _LONGEST_STREAK) if was_quick else account.streak_length // 2
    account.streak = account.streak_length = max(length, _SHORTEST_STREAK)
    account.job, account.streak_began = job, account.since


def begin_tiny_task(account: Account) -> None:
    """As `begin_task`, less all that stays the same."""
    now = perf_counter()
    account.spent[WAIT] += now - account.since
    account.since = account.task_start = now
    account.phase = WORK
    account.task = account.streak_name


def end_plain_task(account: Account, job: int) -> None:
    """As `end_task`, for one that has no result to pickle. A tiny task goes on with a streak, or may begin one."""
    now = perf_counter()
    took = now - account.task_start
    if not account.streak or took >= BRIEF_TASK_S:
        _end_in_full(account, job, took)
        return
    account.spent[WORK] += now - account.since
    account.since = now
    account.phase = WAIT
    account.task = None
    account.streak -= 1
    account.tasks += 1
    account.calls += 1
    account.task_s += took
    tiny = account.streak_tasks
    tiny.count += 1
    tiny.seconds += took
    if tiny.count >= tiny.next_pick:
        tiny.pick(now - took, now)


def _end_in_full(account: Account, job: int, took: float) -> None:
    name, is_like_last = account.task, account.task == account.last_ended[0]
    account.end_task(WAIT)
    account.streak = 0
    is_plain = account.items == 1 and account.key is None
    if name and is_like_last and is_plain and took < BRIEF_TASK_S and account.tasks > FIRST_TASKS:
        account.streak_name, account.streak_tasks = name, account.tiny_tasks.setdefault(name, TinyTasks())
        begin_streak(account, job)
