"""The steps of `diagnose attach`."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from diagnose.collectors.system.polling import Poll, Poller
from diagnose.errors import DiagnoseError
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.reports.terminal.live import live_display
from diagnose.workflows.gating.config import Flags
from diagnose.workflows.gating.steps import gating_for
from diagnose.workflows.outputs import Outputs, diagnose
from diagnose.workflows.recordings import RecordingWriter


class Watch(Protocol):
    """A running job that is watched from `begin` to `finish`."""

    label: str
    poller: Poller
    over: threading.Event
    """Set by the watch when there is nothing more to see, and by the user to end it."""

    def begin(self) -> None: ...

    def snapshot(self) -> Run: ...

    def finish(self) -> Run: ...


class Target(NamedTuple):
    address: str | None
    scheduler_file: Path | None
    pid: int | None
    tls: dict[str, Path | None]
    read_only: bool


def attach_and_report(target: Target, duration_s: float, output: Path | None, flags: Flags) -> int:
    """Returns the exit status."""
    if sum(choice is not None for choice in (target.address, target.scheduler_file, target.pid)) > 1:
        raise DiagnoseError("Give only one of ADDRESS, --scheduler-file and --pid.")
    keep = [target.scheduler_file, output]
    outputs = Outputs(flags, [*keep, *target.tls.values()], gating_for(flags, keep, output))
    watch = _watch_for(target)
    writer = RecordingWriter(output, watch.label)
    watch.begin()
    with _signals_set(watch.over):
        try:
            _show_while_watching(watch, duration_s)
        finally:
            recording = Recording([watch.finish()], VERSION)
    status = writer.save(recording)
    delivered = outputs.deliver(recording)
    writer.say_where(outputs.unwritten)
    return status or delivered


def _watch_for(target: Target) -> Watch:
    if target.pid is not None:
        from diagnose.collectors.pyspy.watch import ProcessWatch

        return ProcessWatch(target.pid)
    from diagnose.collectors.dask_cluster.target import find_target
    from diagnose.collectors.dask_cluster.watch import ClusterWatch

    return ClusterWatch(find_target(target.address, target.scheduler_file, target.tls), target.read_only)


def _show_while_watching(watch: Watch, duration_s: float) -> None:
    ends_at = time.monotonic() + duration_s
    with live_display(sys.stderr, watch.label, duration_s) as display:

        def show() -> None:
            display.show(diagnose(watch.snapshot()), ends_at - time.monotonic())

        # Analysis takes longer with many workers; the budget keeps it from taking the job's cores.
        every_s = display.every_s
        watch.poller.polls.append(Poll("showing progress", show, every_s, display.budget, due_s=every_s, strict=True))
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
