"""Lets the sampler have its turn at the GIL.

A waiting thread may demand the GIL only after a whole switch interval in which nobody let go of it. Code that lets go
briefly and often (small NumPy calls) restarts that wait each time, and can keep the sampler out for seconds. So the
interval is short while at most one thread of the job is busy, which is when it has no bearing on the job.
"""

from __future__ import annotations

from sys import getswitchinterval, setswitchinterval

from ..accounting.accounts import Account

_DEFAULT_S = 0.005
_SHORT_S = 0.000217  # No job would choose this one.
_BRIEF_TASK_S = 0.3
_MANY_THREADS = 24


def _is(interval_s: float) -> bool:
    return abs(getswitchinterval() - interval_s) < 2e-6


def is_crowded(accounts: list[Account], now: float, elapsed: float) -> bool:
    """Whether several threads have been busy since the last sample."""
    if len(accounts) < 2:
        return False
    # Brief tasks keep another thread busy with feeding them, such as a Dask worker's event loop. Their ends let us in.
    if any(each.meter.has_tiny_tasks or now - _BRIEF_TASK_S < each.last_ended[1] for each in accounts):
        return True
    used = [each.meter.tick_cpu for each in accounts]
    # As a share of what the process used: where the cores are busy, it gets only part of one.
    return bool(sum(used) > 0.1 * elapsed and max(used) < 0.85 * sum(used))


def adjust(threads: int, crowded_ticks: int, waiting_cpu_s: float, age_s: float) -> None:
    """`crowded_ticks` in a row had several busy threads. An interval that the job chose itself is left alone."""
    # While C code holds the GIL, a waiting thread wakes once an interval, which costs CPU time.
    if waiting_cpu_s > 0.06 + 0.003 * age_s:
        restore()
    elif threads > _MANY_THREADS:  # If they all want the GIL at once, their waking would fill the cores.
        restore()
    elif crowded_ticks > 5:  # Fewer are a hand-over from thread to thread.
        restore()
    elif _is(_DEFAULT_S):
        setswitchinterval(_SHORT_S)


def restore() -> None:
    if _is(_SHORT_S):
        setswitchinterval(_DEFAULT_S)
