"""The machine that diagnose runs on."""

import os
import socket
import warnings
from pathlib import Path
from typing import Any

import psutil

from diagnose.collectors.system.calibration import Calibration
from diagnose.recording.model import Host


class LocalHost:
    """Made when watching begins, since swapping and CPU time are counted from then."""

    def __init__(self) -> None:
        self._swapped_before = _swapped_bytes()
        self._busy_before = _busy_s()
        self.calibration = Calibration()

    def describe(self) -> Host:
        from diagnose.collectors.probe.machine import memory_limit, usable_cores

        limited_by: Any
        cores, limited_by = usable_cores()
        before, now = self._swapped_before, _swapped_bytes()
        busy_before, busy = self._busy_before, _busy_s()
        memory, limit = _memory_bytes(), memory_limit()
        return Host(
            name=socket.gethostname(),
            cores=cores,
            limited_by=limited_by,
            machine_cores=os.cpu_count(),
            memory_bytes=memory,
            memory_limit_bytes=limit if limit and memory and limit < memory else None,
            swapped_bytes=None if before is None or now is None else max(now - before, 0),
            processor=_processor(),
            busy_s=None if busy_before is None or busy is None else max(busy - busy_before, 0.0),
            yardstick_s=self.calibration.seconds,
        )


def idle_cores() -> float:
    """Of the whole machine, since the last call. 0 if that cannot be read."""
    try:
        return sum(100 - percent for percent in psutil.cpu_percent(percpu=True)) / 100
    except (OSError, psutil.Error):
        return 0.0


def _processor() -> str | None:
    try:
        with Path("/proc/cpuinfo").open(errors="replace") as lines:
            return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    except OSError:
        return None


def _busy_s() -> float | None:
    if not hasattr(os, "sched_getaffinity"):
        return None
    try:
        usable = os.sched_getaffinity(0)
        cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in usable]
    except (OSError, psutil.Error):
        return None
    return sum(times.user + times.nice + times.system for times in cores)


def _memory_bytes() -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return psutil.virtual_memory().total
    except (OSError, psutil.Error):
        return None


def _swapped_bytes() -> int | None:
    # Elsewhere these counters are absent, or also count reads of ordinary files.
    if not psutil.LINUX:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # psutil warns, and gives 0, where it cannot tell.
            swap = psutil.swap_memory()
    except (OSError, psutil.Error, RuntimeWarning):
        return None
    return swap.sin + swap.sout
