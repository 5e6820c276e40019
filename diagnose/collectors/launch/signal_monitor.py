"""Tells a signal that was sent to diagnose alone from one that its whole process group got.

The system does not say which it was, so a shell waits in the group and reports the signals that reach it.
It also outlives a SIGKILL of diagnose, and then removes the spool and resets the terminal.
"""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

_SCRIPT = """
trap '' PIPE
spool=$1; shift
for number; do trap "woken=1; echo $number" $number; done
while woken=; if read -r line; then words=$line; else [ "$woken" ]; fi; do :; done
[ -z "$words" ] || printf %s "$words" > /dev/tty
[ -z "$spool" ] || command -p rm -rf -- "$spool" || command -p rm -rf -- "$spool"
"""
# Batch systems signal the processes of a job one after the other.
_PATIENCE_S = 0.2


class SignalMonitor:
    def __init__(self, signals: Iterable[int], spool: Path | None) -> None:
        self._seen_at: dict[int, float] = {}
        self._shell: subprocess.Popen[bytes] | None = None
        if os.name != "posix":
            return
        with contextlib.suppress(OSError):
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "diagnose-signals", str(spool or ""), *(str(int(n)) for n in signals)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
            )

    def group_got(self, number: int, when: float) -> bool:
        """Whether the group, too, got the signal that reached us at the monotonic time `when`."""
        while self._shell is not None and self._shell.stdout is not None:
            if self._seen_at.get(number, -_PATIENCE_S) > when - _PATIENCE_S:
                return True
            if not select.select([self._shell.stdout], [], [], max(when + _PATIENCE_S - time.monotonic(), 0))[0]:
                return False
            told = os.read(self._shell.stdout.fileno(), 4096)
            if not told:
                # A signal in its first millisecond ends it before it has set its traps.
                died_of_it = self._shell.wait() == -number
                self.close()
                if died_of_it:
                    return True
            self._seen_at.update((int(word), time.monotonic()) for word in told.split())
        return number == signal.SIGINT  # With no signal monitor, assume Ctrl-C.

    def set_terminal_reset(self, text: str) -> None:
        """What to write to the terminal if we are killed."""
        shell = self._shell
        if shell is not None and shell.stdin is not None:
            with contextlib.suppress(OSError, ValueError):
                os.write(shell.stdin.fileno(), f"{text}\n".encode())

    def close(self) -> None:
        shell, self._shell = self._shell, None
        if shell is not None:
            with shell:
                shell.kill()
