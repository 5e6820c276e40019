"""Waits for a library's native threads, such as Arrow's or Polars'. From the caller alone they look like I/O."""

from collections.abc import Iterator

from diagnose.collectors.assembly.thread_states import Charge, is_service
from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.collectors.probe.wire import ThreadWindow

# A call with a name such as `sleep` or `recv` is I/O, even while idle BLAS threads spin.
_IN_UNKNOWN_CALL = {(WORK, "", "call"), (WORK, "", "stalled")}


def native_shares(threads: list[ThreadWindow], native_cpu_s: float) -> dict[int, float]:
    """By thread's id: the native threads' CPU time, shared among the job's threads as they waited in calls."""
    waited = {
        thread.id: sum(s.off for s in thread.samples if (s.phase, s.purpose, s.instruction) in _IN_UNKNOWN_CALL)
        for thread in threads
        if not is_service(thread)
    }
    total_s = sum(waited.values())
    return {number: native_cpu_s * seconds / total_s for number, seconds in waited.items() if seconds > 0}


def with_native_work(charges: list[Charge], native_cpu_s: float) -> Iterator[Charge]:
    """The same seconds. As far as native threads ran, the wait for them is computing."""
    waited_s = sum(charge.seconds for charge in charges if _may_wait_for_them(charge))
    share = min(native_cpu_s / waited_s, 1.0) if waited_s > 0 else 0.0
    for charge in charges:
        if share > 0 and _may_wait_for_them(charge):
            yield charge._replace(state="compute", seconds=charge.seconds * share, evidence=(WORK, "helped", "call"))
            yield charge._replace(seconds=charge.seconds * (1 - share))
        else:
            yield charge


def _may_wait_for_them(charge: Charge) -> bool:
    return charge.state == "io" and charge.evidence in _IN_UNKNOWN_CALL
