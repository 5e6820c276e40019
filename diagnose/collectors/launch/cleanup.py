"""Ends what is left of a job that timed out, was interrupted or crashed."""

import contextlib
import os
import time
from collections.abc import Iterable

import psutil

_GRACE_S = 3.0


def with_descendants(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Parents come first, so that a pool is ended before it can replace its workers."""
    found = [process for process in dict.fromkeys(processes) if _lives(process)]
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids() if found else ():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
    for process in found:
        found.extend(children.pop(process.pid, []))
    return list(dict.fromkeys(found))


def orphans_carrying(mark: str, started_at: float) -> list[psutil.Process]:
    """Processes that lost their parent before the sampler saw them: `mark` is in their PYTHONPATH."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if shares_our_session(process) and process.create_time() > started_at - 2:
                if mark in process.environ().get("PYTHONPATH", "").split(os.pathsep):
                    found.append(process)
    return found


def shares_our_session(process: psutil.Process) -> bool:
    """A process in a session of its own was detached on purpose."""
    try:
        return not hasattr(os, "getsid") or os.getsid(process.pid) == os.getsid(0)
    except OSError:
        return False


def end(processes: list[psutil.Process]) -> None:
    """Ask, then insist. Resource trackers ignore the request, and use the time to free the job's semaphores."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
            if process.status() == psutil.STATUS_STOPPED:
                process.resume()
    survivors = with_descendants(_outliving(processes, _GRACE_S))
    for process in survivors:
        with contextlib.suppress(psutil.Error):
            process.kill()
    _outliving(survivors, _GRACE_S)


def _outliving(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    # psutil.wait_procs would reap the job, and take its exit status from us.
    deadline = time.monotonic() + seconds
    while (processes := [process for process in processes if _lives(process)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
