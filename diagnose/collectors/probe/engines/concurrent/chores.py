"""Tells the work that libraries give to thread pools for their own sake from the job's tasks."""

from __future__ import annotations

import sys
from typing import Any

from ...context import Probe
from .._wrappers import FUNCTION, METHOD

# Engines use these pools for their own chores.
SERVICE_THREADS = ("asyncio", "Dask-Offload", "Dask-Callback", "Dask-Actor", "Dask-Event", "Dask-GetAddrInfo")
# Pools with no name are known by what they run: they split a shuffle's data, convert a frame, or look up a host.
_CHORE_MODULES = ("distributed.utils", "pyarrow.pandas_compat", "tornado.netutil")
# pandas parses a large file in a pool of its own. Its public functions may well be the job's tasks.
_CSV_PARSERS = "pandas.io.parsers."


def is_chore_function(function: Any) -> bool:
    if type(function) is METHOD:
        function = function.__func__
    if type(function) is not FUNCTION or type(function.__module__) is not str:
        return False
    if function.__module__.startswith(_CSV_PARSERS):
        return not function.__name__.startswith("read")
    return function.__module__ in _CHORE_MODULES


def is_chore(function: Any) -> bool:
    if is_chore_function(function):
        return True
    return bool(sys.modules["threading"].current_thread().name.startswith(SERVICE_THREADS))


def serves_the_jobs_loop(probe: Probe) -> bool:
    name = sys.modules["threading"].current_thread().name
    return probe.traffic.uses_loop_executor and name.startswith("asyncio")
