"""A forked child that ends before its first sample is told in one small record.

Such a child pays mostly for page faults: it copies every page of the probe that it touches. So it runs none of the
sampler's code.
"""

from __future__ import annotations

from time import process_time, thread_time

from ..accounting.accounts import Account
from ..machine import run_queue_s
from ..wire import BriefLife

_LITTLE_CPU_S = 0.002  # A queue's feeder needs less to send a small result.


def brief_life(main: Account, accounts: list[Account], with_proc: bool) -> BriefLife | None:
    """Called by the child's main thread. None unless that has run one task, and other threads did next to nothing."""
    cpu_s, process_cpu_s = thread_time(), process_time()
    is_one_task = main.ticket == "whole process" and main.tasks == 1
    if not is_one_task or process_cpu_s - cpu_s > _LITTLE_CPU_S:
        return None
    for account in accounts:
        if account.engine and account is not main:
            return None
    queued_s = run_queue_s(main.native_id) if with_proc else None
    return BriefLife(main.task_start, main.since, main.spent, cpu_s, process_cpu_s, queued_s)
