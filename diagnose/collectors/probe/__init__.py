"""The only code that runs inside the job.

`loader` puts a private copy of it into interpreters that lack `diagnose`, so it uses relative imports and the standard
library alone. At start it imports almost nothing: that costs time, and could shadow a module of the user's.
"""

from __future__ import annotations

import sys

from .core import RunningProbe
from .output.sinks import FileSink, Sink

# One slot for the whole interpreter, since copies of this package may be loaded side by side.
_SLOT = "_diagnose_probe"
_live_sys = sys.modules["sys"]


def current() -> RunningProbe | None:
    probe: RunningProbe | None = getattr(_live_sys, _SLOT, None)
    return probe if probe is not None and probe.active else None


def start(folder: str, late: bool = False) -> RunningProbe | None:
    """Watch this process and write to `folder`. `late`: the process has been running for a while."""
    sink = FileSink(folder)
    return start_with(sink, late) if sink.exists() else None


def start_with(sink: Sink, late: bool = True) -> RunningProbe | None:
    """Watch this process, unless another probe does."""
    if current() is not None:
        return None
    probe = RunningProbe(sink)
    setattr(_live_sys, _SLOT, probe)
    probe.install(late)
    return probe


def stop() -> None:
    """Write what is left, and take out every hook."""
    probe = current()
    if probe is not None:
        probe.uninstall()
    vars(_live_sys).pop(_SLOT, None)
