"""Short cuts for a pool of processes that runs tiny tasks, where timing each step would cost as much as the step.

After a tiny task or message that took the full hooks, the next few of the same call or function take these. Counts,
bytes and the time in all tasks stay exact, but only a sample is listed. Their pickling and sending count as transfer.
"""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from time import perf_counter
from typing import Any

from ...accounting.accounts import SEND, SERIALIZE, WAIT, WORK, Account
from ...accounting.streaks import FIRST_TASKS, NO_JOB, begin_streak
from ...accounting.tasks import BRIEF_TASK_S
from ...accounting.tiny_tasks import TinyTasks
from ...context import Probe
from ...hooking.trampolines import drop_own_frames
from .._wrappers import Function, plain_name
from .senders import Pickler, with_dumps

TINY_BYTES = 512
TINY_S = 20e-6
"""To pickle or unpickle."""


def called_once(task: Any) -> str | None:
    """The name of the function, if the task is one plain call of it."""
    if type(task) is tuple:
        return plain_name(task[2]) if len(task) == 5 else None
    if type(task).__name__ != "_CallItem":
        return None
    function = task.fn
    if type(function) is partial and plain_name(function.func) == "_process_chunk" and len(task.args[0]) == 1:
        function = function.args[0]
    return plain_name(function)


def _job_of(message: Any) -> int:
    """A `Pool` numbers its calls. An executor does not."""
    return message[0] if type(message) is tuple else NO_JOB


def offer_result(account: Account, message: Any, size: int) -> None:
    """A worker has sent a result like the one before."""
    is_brief = size < TINY_BYTES and account.since - account.task_start < BRIEF_TASK_S
    is_plain = account.items == 1 and account.flow_task is not None  # Dask has ended its task already.
    if is_brief and is_plain and account.tasks > FIRST_TASKS and account.tally:
        account.key = None
        account.streak_tasks = account.tiny_tasks.setdefault(account.flow_task, TinyTasks())
        begin_streak(account, _job_of(message))


def offer_task(account: Account, message: Any, size: int, seconds: float) -> None:
    """A feeder has sent a task like the one before."""
    if size < TINY_BYTES and seconds < TINY_S and not account.engine:
        begin_streak(account, _job_of(message))


def quick_get(probe: Probe, full: Function, take: Function) -> Function:
    """For a worker's own queue of tasks. It skips even the hook's trampoline."""
    account, plain = probe.local.account, probe.patches.unhooked(full)
    spent = account.spent

    def get(block: bool = True) -> Any:  # An executor's worker spells out the default.
        try:
            if not account.streak:
                return full()
            item = plain()
        except BaseException:
            drop_own_frames()
            raise
        is_pools = type(item) is tuple and len(item) == 5
        if (is_pools and item[0] == account.job) or called_once(item) == account.flow_task:
            now = perf_counter()  # As `begin_tiny_task`, where even a call counts.
            spent[WAIT] += now - account.since
            account.since = account.task_start = now
            account.phase = WORK
            account.ticket = item[0] if is_pools else True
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
            if not left or message is None:
                return pickler.full(message)
            if message[0] is not account.job and plain_name(message[2]) != account.flow_task:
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


def count_task(account: Account, size: int) -> None:
    """For an executor's feeder in a streak. Its queue cannot be given a `dumps` of its own."""
    account.streak = account.streak - 1 if size < TINY_BYTES else 0
    account.flow.count += 1
    account.flow.bytes += size
