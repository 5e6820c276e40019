"""The course of `diagnose attach`."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from diagnose.cli.gating import Gating
from diagnose.cli.outputs import Outputs, diagnose
from diagnose.cli.recordings import Keeper
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.reports.terminal.live import live_display


class Watch(Protocol):
    """A running job that is watched from `begin` to `finish`."""

    label: str
    poller: Poller
    over: threading.Event
    """Set by the watch when there is nothing more to see, and by the user to end it."""

    def begin(self) -> None: ...

    def snapshot(self) -> Run: ...

    def finish(self) -> Run: ...


def watch_and_report(
    watch: Watch, outputs: Outputs, output: Path | None, duration_s: float, gating: Gating | None = None
) -> int:
    """Returns the exit status."""
    keeper = Keeper(output, watch.label)
    watch.begin()
    with _signals_set(watch.over):
        try:
            _show_while_watching(watch, duration_s)
        finally:
            recording = Recording([watch.finish()], VERSION)
    status = keeper.save(recording)
    delivered = outputs.deliver(recording, gating)
    keeper.say_where(outputs.unwritten)
    return status or delivered


def _show_while_watching(watch: Watch, duration_s: float) -> None:
    ends_at = time.monotonic() + duration_s
    with live_display(sys.stderr, watch.label, duration_s) as display:

        def show() -> None:
            display.show(diagnose(Recording([watch.snapshot()])), ends_at - time.monotonic())

        # Analysis takes longer with many workers; the budget keeps it from taking the job's cores.
        every_s = display.every_s
        watch.poller.polls.append(Poll("showing progress", show, every_s, display.budget, due_s=every_s))
        watch.poller.run(watch.over, duration_s)


@contextlib.contextmanager
def _signals_set(event: threading.Event) -> Iterator[None]:
    """Ctrl-C or a polite kill ends the watch. A second one ends diagnose."""

    def end_watch(number: int, frame: object) -> None:
        signal.signal(number, before[number])
        # From another thread: the one that was interrupted may hold the event's lock.
        threading.Thread(target=event.set).start()

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    for number in before:
        signal.signal(number, end_watch)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
