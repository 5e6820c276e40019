"""Runs the job as a shell would: in our process group, with our streams, descriptors and signal dispositions."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any, Literal

import psutil

from diagnose.collectors.launch import cleanup
from diagnose.collectors.launch.signal_monitor import SignalMonitor
from diagnose.errors import TIMED_OUT, DiagnoseError

_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM")
_JOB_CONTROL = ("SIGTSTP", "SIGCONT")
_WINDOWS_CTRL_C = 0xC000013A  # The exit status of a program that Ctrl-C ended.


class JobProcess:
    """Signals and the timeout are served by threads of their own, whatever the watcher is busy with."""

    def __init__(
        self, command: list[str], environment: Mapping[str, str], timeout_s: float | None, spool: Path | None
    ) -> None:
        self.ended = threading.Event()
        self.timed_out = False
        self.known_processes: Callable[[], list[psutil.Process]] = list
        """Those of the job that may no longer descend from it."""
        self._wall_s: float | None = None
        self._sigint_at: float | None = None
        self._group_got_sigint = False
        self._signals: queue.SimpleQueue[tuple[int, float] | None] = queue.SimpleQueue()
        self._handlers: dict[int, Any] = {}
        self._catch_signals()
        self._monitor = SignalMonitor([*self._handlers, *_numbers(_JOB_CONTROL)], spool)
        self.set_terminal_reset = self._monitor.set_terminal_reset
        self.started_at, self._began = time.time(), time.monotonic()
        try:
            self._process = _start(command, environment)
        except DiagnoseError:
            self._monitor.close()
            self.release_signals()
            raise
        self.pid = self._process.pid
        self._supervisor = threading.Thread(target=self._supervise, args=(timeout_s,), daemon=True)
        self._supervisor.start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    @property
    def wall_s(self) -> float:
        return time.monotonic() - self._began if self._wall_s is None else self._wall_s

    @property
    def exit_code(self) -> int:
        """As a shell gives it. Waits for the job."""
        self.ended.wait()
        self._supervisor.join()
        code = self._return_code()
        return code if code >= 0 else 128 - code

    @property
    def status(self) -> int:
        """What diagnose exits with on the job's account. Waits for the job."""
        code = self.exit_code
        return TIMED_OUT if self.timed_out else code

    @property
    def ended_by(self) -> Literal["exit", "signal", "timeout"]:
        return "timeout" if self.timed_out else "signal" if self._return_code() < 0 else "exit"

    @property
    def was_interrupted(self) -> bool:
        """Whether Ctrl-C, a SIGINT to the whole group, is what the job died of. Waits for the job."""
        self.ended.wait()
        self._supervisor.join()
        self._ask_about_sigint()
        return self._group_got_sigint and self._return_code() == -signal.SIGINT and not self.timed_out

    def forward(self, number: int) -> None:
        """Pass on a signal that reached us, unless the job got it too. Safe in a signal handler."""
        self._signals.put((number, time.monotonic()))

    def release_signals(self) -> None:
        """From here on Ctrl-C is meant for us."""
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def close(self) -> None:
        if not self._supervisor.is_alive():
            self._ask_about_sigint()
        self._monitor.close()
        self.release_signals()

    def _return_code(self) -> int:
        """Negative for a signal."""
        code = self._process.wait()
        return -signal.SIGINT if code == _WINDOWS_CTRL_C else code

    def _ask_about_sigint(self) -> None:
        """The job may die before the supervisor hears of the signal. Only one thread may ask the monitor at a time."""
        when, self._sigint_at = self._sigint_at, None
        if when is not None:
            self._group_got_sigint = self._monitor.group_got(signal.SIGINT, when)

    def _catch_signals(self) -> None:
        for number in _numbers(_FORWARDED):
            # A signal that was ignored, as by nohup, must reach the job ignored.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT:
            self._sigint_at = time.monotonic()
        self.forward(number)

    def _await_exit(self) -> None:
        try:
            # Not reaped yet: its last CPU time can still be read, and its pid is nobody else's.
            os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        except (AttributeError, OSError):
            self._process.wait()
        self._wall_s = self.wall_s
        self.ended.set()
        self._signals.put(None)

    def _supervise(self, timeout_s: float | None) -> None:
        while not self.ended.is_set():
            left = None if timeout_s is None else min(max(timeout_s - self.wall_s, 0), threading.TIMEOUT_MAX)
            try:
                received = self._signals.get(timeout=left)
            except queue.Empty:
                self._time_out()
                return
            if received and not self._monitor.group_got(*received) and not self.ended.is_set():
                with contextlib.suppress(OSError):
                    os.kill(self.pid, received[0])

    def _time_out(self) -> None:
        self.timed_out, self._wall_s = True, self.wall_s
        with contextlib.suppress(psutil.Error):
            cleanup.end(cleanup.with_descendants([psutil.Process(self.pid), *self.known_processes()]))


def inherited_environment() -> dict[str, str]:
    """Ours, without the LC_CTYPE that Python sets for itself where the locale is C."""
    environment = dict(os.environ)
    with contextlib.suppress(psutil.Error, OSError):
        if at_start := psutil.Process().environ():
            environment.pop("LC_CTYPE", None)
            environment.update({name: value for name, value in at_start.items() if name == "LC_CTYPE"})
    return environment


def _numbers(names: tuple[str, ...]) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def _start(command: list[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    prepare = None
    if hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        # While it is ignored, the system throws away the job's exit status.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        prepare = _ignore_children
    try:
        return subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
    except OSError as error:
        raise DiagnoseError(
            f"Cannot start {command[0]}: {error.strerror}. If it is a script, check its #! line."
        ) from None


def _ignore_children() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
