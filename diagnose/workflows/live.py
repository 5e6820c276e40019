"""What the user sees while the job runs: a status line, and a hang as it happens."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnose.analyzers import words
from diagnose.collectors.probe.machine import usable_cores
from diagnose.collectors.system.local_host import idle_cores
from diagnose.collectors.system.polling import Poll
from diagnose.workflows.messages import say
from diagnose.workflows.outputs import diagnose, load_analyzers
from diagnose.workflows.status_line import StatusLine

if TYPE_CHECKING:
    from diagnose.collectors.launch.session import Session

_SILENT_FOR_S = 10.0
_QUIET_FOR_S = 10.0
# An idle Dask worker still uses a few percent of a core.
_QUIET_CORES_A_PROCESS = 0.08
_SPARE_CORES = 0.9
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 3.0, 600.0


class CpuHistory:
    """The job's use of cores over the last seconds."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._points: deque[tuple[float, float]] = deque(maxlen=64)

    def note(self) -> None:
        awake_s = self._session.job.wall_s - self._session.suspension.paused_s
        self._points.append((awake_s, self._session.sampler.cpu_s))

    def busy_cores(self, over_s: float) -> float | None:
        """None until that long was seen."""
        for then, cpu_then in reversed(self._points):
            now, cpu_now = self._points[-1]
            if now - then >= over_s:
                return (cpu_now - cpu_then) / (now - then)
        return None


class HangNotice:
    """Quiet is only a reason to look: the analyzers decide whether it is a hang."""

    def __init__(self, session: Session, history: CpuHistory) -> None:
        self._session, self._history = session, history
        self._pause_s = _FIRST_PAUSE_S
        self._not_before = 0.0
        self._was_told = False

    def check(self) -> None:
        busy = self._history.busy_cores(_QUIET_FOR_S)
        if busy is None or busy > _QUIET_CORES_A_PROCESS * len(self._session.sampler.processes()):
            self._pause_s = _FIRST_PAUSE_S
        elif not self._was_told and (began := time.monotonic()) >= self._not_before:
            self._look()
            took_s = time.monotonic() - began
            self._not_before = time.monotonic() + max(self._pause_s, 10 * took_s)
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    def _look(self) -> None:
        diagnosis = diagnose(self._session.snapshot())
        hang = next((found for found in diagnosis.alarms if found.id == "hang"), None)
        if hang and not self._session.job.ended.is_set():
            from diagnose.reports.terminal.report import print_finding

            self._was_told = True
            say("")
            say("diagnose: the job seems stuck. It is left running; Ctrl-C ends it and gives the full report.")
            with contextlib.suppress(OSError, SystemExit):
                print_finding(diagnosis, hang, sys.stderr)


class EarlyLoad:
    """Loads the analyzers while the job runs, so that the report follows its end sooner. That takes a spare core."""

    def __init__(self, history: CpuHistory, cores: float) -> None:
        self._history, self._cores = history, cores
        self._is_done = False

    def check(self) -> None:
        if self._is_done:
            return
        # A job may also use less than its cores because other programs have them.
        busy, idle = self._history.busy_cores(0.5), idle_cores()
        if busy is not None and min(self._cores - busy, idle) > _SPARE_CORES:
            self._is_done = True
            load_analyzers()


@contextlib.contextmanager
def live_view(session: Session) -> Iterator[None]:
    history, (cores, _) = CpuHistory(session), usable_cores()
    session.poller.polls += [
        Poll("following the job's CPU time", history.note, every_s=1),
        Poll("loading the analyzers", EarlyLoad(history, cores).check, every_s=1),
        Poll("looking for a hang", HangNotice(session, history).check, every_s=1),
    ]
    if not StatusLine.is_possible():
        yield
        return
    line = StatusLine(session.job.set_terminal_reset)
    show = Poll("showing the status line", lambda: line.show(_status(session, history)), every_s=1, due_s=_SILENT_FOR_S)
    session.poller.polls.append(show)
    session.suspension.before_stop = line.hide
    on_resize = signal.signal(signal.SIGWINCH, lambda *_: line.hide())
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, on_resize)
        line.hide()


def _status(session: Session, history: CpuHistory) -> str:
    minutes, seconds = divmod(int(session.job.wall_s), 60)
    processes = words.counted(len(session.sampler.processes()), "process", "processes")
    busy = history.busy_cores(3) or 0.0
    clock = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f"diagnose {clock} | {processes}, {busy:.1f} cores busy | so far: diagnose report"
