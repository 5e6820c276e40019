"""Short cuts for a `Pool` that runs tiny tasks one by one, where timing each step would cost as much as the step.

After a tiny task or message that took the full hooks, the next few of the same call take these. Counts, bytes and the
time in each task stay exact. Their pickling and sending count as transfer.
"""

from __future__ import annotations

from typing import Any

from ...accounting.accounts import SEND, SERIALIZE, WAIT, Account
from ...context import Probe
from .._wrappers import Function

TINY_BYTES = 512
TINY_S = 20e-6
"""To pickle or unpickle."""
BRIEF_TASK_S = 0.0005
FIRST_TASKS = 500
"""Of each worker: these are always measured in full."""
LENGTH = 63


def offer_result(account: Account, message: Any, size: int) -> None:
    """A worker has sent a result like the one before."""
    is_brief = size < TINY_BYTES and account.since - account.task_start < BRIEF_TASK_S
    if is_brief and type(message) is tuple and account.items == 1 and account.tasks > FIRST_TASKS and account.tally:
        account.job, account.streak = message[0], LENGTH


def offer_task(account: Account, message: Any, size: int, seconds: float) -> None:
    """A feeder has sent a task like the one before."""
    if type(message) is tuple and size < TINY_BYTES and seconds < TINY_S and not account.in_pool:
        account.job, account.streak = message[0], LENGTH


def quick_get(probe: Probe, full: Function, take: Function) -> Function:
    def get(plain: Function, queue: Any) -> Any:
        account = probe.local.account
        if not account.streak or account.task is not None or not account.in_pool:
            account.streak = 0
            return full(plain, queue)
        if account.phase != WAIT:
            account.switch(WAIT)
        item = plain(queue)
        if type(item) is tuple and len(item) == 5 and type(item[0]) is int and item[0] == account.job:
            account.ticket = item[0]
            account.begin_task(account.flow_task)
        else:
            account.streak = 0
            probe.guard("task names", take, account, item)
        return item

    return get


def quick_dumps(probe: Probe, full: Function, note_result: Function) -> Function:
    def dumps(plain: Function, pickler: Any, message: Any, protocol: Any) -> Any:
        account = probe.local.account
        if account.streak and type(message) is tuple:
            is_result = len(message) == 3 and message[0] is account.ticket and account.task is not None
            if is_result:
                account.ticket = None
                account.end_task(SERIALIZE)
            if is_result or (len(message) == 5 and message[0] is account.job and not account.in_pool):
                flow, left, account.streak = account.flow, account.streak - 1, 0
                data = plain(pickler, message, protocol)
                size = len(data)
                if not is_result:
                    account.streak = left if size < TINY_BYTES else 0
                elif size < TINY_BYTES and account.since - account.task_start < BRIEF_TASK_S and account.tally:
                    account.streak, account.phase = left, WAIT
                    cells = account.tally.cells
                    cells[0], cells[1] = account.since, account.tasks
                else:
                    began = account.since
                    account.switch(SEND)
                    facts = (account.flow_task, message, size, account.since - began)
                    probe.guard("payloads", note_result, probe, account, *facts)
                    return data
                flow.count += 1
                flow.bytes += size
                return data
        account.streak = 0
        return full(plain, pickler, message, protocol)

    return dumps
