"""Ctrl-Z: diagnose stops if the job does, since the shell sees only us; and the pause is noted."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator
from types import FrameType

import psutil

from diagnose.collectors.launch.job_process import JobProcess

_TIME_TO_STOP_S = 2.0
_SHORTEST_PAUSE_S = 2.0


class Suspension:
    def __init__(self, job: JobProcess) -> None:
        self.paused_s = 0.0
        self.before_stop: Callable[[], None] = lambda: None
        self._job = job
        self._awake_at = time.monotonic()

    def tick(self) -> None:
        """Call about once a second: SIGSTOP gives no notice, so a pause is counted from the last tick."""
        self._awake_at = time.monotonic()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        if not hasattr(signal, "SIGTSTP"):
            yield
            return
        handlers = {signal.SIGTSTP: self._on_stop, signal.SIGCONT: self._on_continue}
        before = {n: signal.signal(n, handlers[n]) for n in handlers if signal.getsignal(n) != signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_stop(self, number: int, frame: FrameType | None) -> None:
        self._job.forward(number)
        deadline = time.monotonic() + _TIME_TO_STOP_S
        while not self._job_is_stopped():
            if time.monotonic() > deadline:
                return  # The job ignores Ctrl-Z.
            time.sleep(0.01)
        self.before_stop()
        self.tick()
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
        signal.signal(number, self._on_stop)
        self._job.forward(signal.SIGCONT)

    def _on_continue(self, number: int, frame: FrameType | None) -> None:
        paused_s = time.monotonic() - self._awake_at
        if paused_s > _SHORTEST_PAUSE_S:
            self.paused_s += paused_s
        self.tick()

    def _job_is_stopped(self) -> bool:
        try:
            return psutil.Process(self._job.pid).status() == psutil.STATUS_STOPPED
        except psutil.Error:
            return False
