"""Notes when the job ends a process by its pid, itself or through psutil. That is no death."""

import os
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

from .context import Probe
from .inspection.places import ENGINE
from .wire import ChildEnding

# SIGKILL is left out: it is also how a job feigns a crash.
_SIGTERM = 15


def hook_kill(probe: Probe) -> None:
    """At the start, before the job can have another name for the builtin that this replaces."""

    def note_signal(pid: int, number: int) -> None:
        # An engine also signals workers that are dying already; its own hooks tell those apart.
        is_engine = probe.places.owner(sys._getframe(3).f_code) == ENGINE
        if number == _SIGTERM and pid > 0 and pid != probe.hello.pid and not is_engine:
            probe.send(ChildEnding(perf_counter(), pid))

    def around_kill(kill: Callable[..., None]) -> Callable[..., None]:
        def noted_kill(*args: Any, **kwargs: Any) -> None:
            kill(*args, **kwargs)
            probe.guard("process end", note_signal, *args)

        return noted_kill

    probe.patches.wrap_builtin([sys.modules[os.name], sys.modules["os"]], "kill", around_kill)
