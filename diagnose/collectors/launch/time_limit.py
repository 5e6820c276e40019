"""When SLURM will end the batch job that we run in. A batch script dies of its signal, and all else is then killed."""

import os
import re
import subprocess
import threading
import time
from typing import NamedTuple

_PATIENCE_S = 5.0  # A busy controller may not answer at all.
_AHEAD_S = 3.0  # Enough to save a snapshot.
_DURATION = re.compile(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)")


class TimeLimit(NamedTuple):
    seconds: float
    ends_at: float
    """Unix time."""


class TimeLimitWatcher:
    """It asks on a thread of its own, so that a slow answer holds up nothing else."""

    def __init__(self) -> None:
        self.reached: TimeLimit | None = None
        if "SLURM_JOB_ID" in os.environ:
            threading.Thread(target=self._wait, name="diagnose time limit", daemon=True).start()

    def _wait(self) -> None:
        limit = ask_slurm()
        while limit and limit.ends_at - time.time() > _AHEAD_S + 1:
            time.sleep(limit.ends_at - time.time() - _AHEAD_S)
            limit = ask_slurm() or limit  # It may have been raised.
        self.reached = limit


def ask_slurm() -> TimeLimit | None:
    """None if there is no limit, or SLURM does not tell."""
    job = os.environ["SLURM_JOB_ID"]
    command = ["squeue", "--noheader", f"--jobs={job}", "--format=%A %l %L"]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PATIENCE_S)
    except (OSError, subprocess.TimeoutExpired):
        return None
    # The id of a job array lists all its jobs.
    for row in map(str.split, answer.stdout.splitlines()):
        if len(row) == 3 and row[0] == job and (limit_s := _seconds(row[1])):
            return TimeLimit(limit_s, time.time() + _seconds(row[2]))
    return None


def _seconds(duration: str) -> int:
    """0 for UNLIMITED, and for the INVALID time that is left after the limit."""
    match = _DURATION.fullmatch(duration)
    if match is None:
        return 0
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
