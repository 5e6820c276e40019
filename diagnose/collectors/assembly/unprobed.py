"""The blind spot of Python processes that have no probe."""

from collections import defaultdict
from collections.abc import Mapping

from diagnose.recording.model import Gap, Process

KIND = "unprobed-process"
LEAST_CPU_S = 0.2
"""Beside probed processes, a brief helper is not worth a word."""
UNKNOWN_REASON = (
    "The probe did not report. It needs Python 3.10 or later, started without -I, -E or -S and with "
    "diagnose's PYTHONPATH, and a moment to start."
)


def unprobed_gaps(processes: list[Process], reasons: Mapping[int, str]) -> list[Gap]:
    """`reasons` says, for the pid of each Python process, why it would have no probe."""
    probed = {process.pid for process in processes if process.probed}
    busy = {process.pid for process in processes if (process.cpu_s or 0.0) > LEAST_CPU_S}
    pids_by_reason: defaultdict[str, list[int]] = defaultdict(list)
    for pid, reason in reasons.items():
        if pid not in probed and (pid in busy or not probed):
            pids_by_reason[reason].append(pid)
    return [Gap(KIND, f"the inside of {_named(pids)}. {reason}") for reason, pids in pids_by_reason.items()]


def _named(pids: list[int]) -> str:
    if len(pids) == 1:
        return f"1 Python process (pid {pids[0]})"
    return f"{len(pids)} Python processes (pid {pids[0]} is one)"
