"""Short cuts for a `Pool` that runs tiny tasks one by one, where timing each step would cost as much as the step.

After a tiny task or message that took the full hooks, the next few of the same call take these. Counts, bytes and the
time in all tasks stay exact, but only a sample of them is listed. Their pickling and sending count as transfer.
"""

from __future__ import annotations

from time import perf_counter
from typing import Any

from ...accounting.accounts import SEND, SERIALIZE, WAIT, WORK, Account
from ...accounting.tasks import BRIEF_TASK_S
from ...accounting.tiny_tasks import TinyTasks
from ...context import Probe
from ...hooking.trampolines import drop_own_frames
from .._wrappers import Function
from .senders import Pickler, with_dumps

TINY_BYTES = 512
TINY_S = 20e-6
"""To pickle or unpickle."""
FIRST_TASKS = 200
"""Of each worker: these are always measured in full."""
_SHORTEST_STREAK, _LONGEST_STREAK = 127, 2047
"""In tasks. The full hooks have left the processor's caches by the next one, which then costs as much as a hundred."""
_QUICK_STREAK_S = 0.04  # Longer ones would leave the tally's times far behind.


def offer_result(account: Account, message: Any, size: int) -> None:
    """A worker has sent a result like the one before."""
    is_brief = size < TINY_BYTES and account.since - account.task_start < BRIEF_TASK_S
    if is_brief and type(message) is tuple and account.items == 1 and account.tasks > FIRST_TASKS and account.tally:
        account.key = None
        account.streak_tasks = account.tiny_tasks.setdefault(account.flow_task, TinyTasks())
        begin_streak(account, message[0])


def offer_task(account: Account, message: Any, size: int, seconds: float) -> None:
    """A feeder has sent a task like the one before."""
    if type(message) is tuple and size < TINY_BYTES and seconds < TINY_S and not account.in_pool:
        begin_streak(account, message[0])


def begin_streak(account: Account, job: int) -> None:
    was_quick = account.since - account.streak_began < _QUICK_STREAK_S
    length = min(2 * account.streak_length + 1, _LONGEST_STREAK) if was_quick else account.streak_length // 2
    account.streak = account.streak_length = max(length, _SHORTEST_STREAK)
    account.job, account.streak_began = job, account.since


def quick_get(probe: Probe, full: Function, take: Function) -> Function:
    """For a worker's own queue of tasks. It skips even the hook's trampoline."""
    account, plain = probe.local.account, probe.patches.unhooked(full)
    spent = account.spent

    def get() -> Any:
        try:
            if not account.streak:
                return full()
            item = plain()
        except BaseException:
            drop_own_frames()
            raise
        if type(item) is tuple and len(item) == 5 and item[0] == account.job:
            now = perf_counter()  # As `begin_task`, less all that stays the same.
            spent[WAIT] += now - account.since
            account.since = account.task_start = now
            account.phase = WORK
            account.ticket = item[0]
            account.task = account.flow_task
        else:
            account.streak = 0
            probe.guard("task names", take, account, item)
        return item

    return get


def quick_put(probe: Probe, put: Any, note_result: Function) -> Function:
    """For a worker's own queue of results."""
    account, pickler = probe.local.account, Pickler(probe, put)
    spent, plain = account.spent, pickler.plain

    def dumps(message: Any) -> Any:
        left, account.streak = account.streak, 0
        now, tally = perf_counter(), account.tally
        took = now - account.task_start
        try:
            if not left or took >= BRIEF_TASK_S or tally is None:
                return pickler.full(message)
            spent[WORK] += now - account.since  # As `end_task`, but only sums are kept.
            account.since = now
            account.phase = SERIALIZE
            account.task = account.ticket = None
            account.tasks += 1
            account.calls += 1
            account.task_s += took
            tiny = account.streak_tasks
            tiny.count += 1
            tiny.seconds += took
            if tiny.count >= tiny.next_pick:
                tiny.pick(now - took, now)
            data = plain(message)
        except BaseException:
            drop_own_frames()
            raise
        size = len(data)
        if size >= TINY_BYTES:
            account.switch(SEND)
            probe.guard("payloads", note_result, probe, account, account.flow_task, message, size, account.since - now)
            return data
        account.phase = WAIT
        account.streak = left - 1
        cells, flow = tally.cells, account.flow
        cells[0] = now
        cells[1] = account.tasks
        flow.count += 1
        flow.bytes += size
        return data

    return with_dumps(put, dumps)


def quick_send(probe: Probe, send: Any) -> Function:
    """For a pool's feeder, which sends nothing but tasks and the signal to stop."""
    pickler = Pickler(probe, send)
    plain = pickler.plain

    def dumps(message: Any) -> Any:
        account = probe.local.account
        left, account.streak = account.streak, 0
        try:
            if not left or message is None or message[0] is not account.job:
                return pickler.full(message)
            data = plain(message)
        except BaseException:
            drop_own_frames()
            raise
        size, flow = len(data), account.flow
        if size < TINY_BYTES:
            account.streak = left - 1
        flow.count += 1
        flow.bytes += size
        return data

    return with_dumps(send, dumps)
