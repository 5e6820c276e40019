"""The first record of a process: which one it is, and how its clock stands."""

from __future__ import annotations

import os
import sys
from time import perf_counter, process_time

from ..clock import unix_time
from ..machine import host_name
from ..wire import Hello
from .addresses import addresses, addresses_in_child

_HELPER_PROGRAMS = ("resource_tracker import main", "forkserver import main")
_STARTING_PROGRAMS = ("--multiprocessing-fork", "popen_loky", "forkserver import main")


def introduce(late: bool) -> Hello:
    """`late`: the process has been running for a while."""
    return Hello(
        pid=os.getpid(),
        parent=os.getppid(),
        host=host_name(),
        python=".".join(map(str, sys.version_info[:3])),
        time=unix_time(),
        clock=perf_counter(),
        age=0.0 if late else process_time(),
        late=late,
        forked=False,
        helper=_runs_any(_HELPER_PROGRAMS),
        addresses=addresses(),
    )


def introduce_child(parent: Hello, forking_thread: int | None) -> Hello:
    """Just after a fork. `forking_thread` is the system's id that this thread had in the parent."""
    return Hello(
        pid=os.getpid(),
        parent=os.getppid(),
        host=parent.host,
        python=parent.python,
        time=unix_time(),
        clock=perf_counter(),
        forked=True,
        addresses=addresses_in_child(parent.addresses, forking_thread),
    )


def is_starting_a_worker() -> bool:
    return _runs_any(_STARTING_PROGRAMS)


def _runs_any(programs: tuple[str, ...]) -> bool:
    command = " ".join(sys.orig_argv[1:])
    return any(program in command for program in programs)
