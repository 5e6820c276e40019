"""The steps of `diagnose run`. Once the job has started, no fault of ours may end it or change its status."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diagnose.analyzers import words
from diagnose.collectors.launch.launch import Launch
from diagnose.collectors.launch.time_limit import TimeLimitWatcher
from diagnose.collectors.system.polling import Poll
from diagnose.errors import DiagnoseError
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.workflows.gating.config import Flags
from diagnose.workflows.gating.steps import gating_for
from diagnose.workflows.job_command import JobCommand
from diagnose.workflows.live import live_view
from diagnose.workflows.messages import report_error, say
from diagnose.workflows.outputs import Outputs
from diagnose.workflows.recordings import RecordingWriter

if TYPE_CHECKING:
    from diagnose.collectors.launch.session import Session

_UNCAUGHT_EXCEPTION = 1
_LAST_SNAPSHOTS_EVERY_S = 2.0
_LAST_SNAPSHOTS_BUDGET = 0.05  # Of a core, for the half minute that SLURM may take to act.


class RunOptions(NamedTuple):
    timeout_s: float | None
    duration_s: float | None
    repeat: int
    read_only: bool
    native: bool


def run_and_report(command: JobCommand, how: RunOptions, output: Path | None, flags: Flags) -> int:
    """Returns the exit status. If Ctrl-C ended the job, raises KeyboardInterrupt after the report."""
    keep = [command.script, output]
    outputs = Outputs(flags, keep, gating_for(flags, keep, output), job_owns_stdout=True)
    if output and command.script and os.path.realpath(output) == os.path.realpath(command.script):
        raise DiagnoseError(f"-o {output} would overwrite the script. Choose another name.")
    if how.repeat > 1 and how.duration_s:
        raise DiagnoseError("--repeat needs each run to end, and --duration lets it go on. Leave one out.")
    writer = RecordingWriter(output, command.label)
    runs: list[Run] = []
    while True:
        if how.repeat > 1:
            say(f"diagnose: run {len(runs) + 1} of {how.repeat}")
        with contextlib.closing(_start(command, how.timeout_s, how.read_only, how.native)) as session:
            try:
                session.poller.attempt("watching the job", lambda: _watch(session, writer, how.duration_s))
                runs.append(session.finish())
                if len(runs) < how.repeat and session.wait() == 0:
                    continue
                own_status = _report(session, Recording(runs, VERSION), writer, outputs)
            except Exception as error:
                failure = report_error(error)
                own_status = failure if outputs.files or output or outputs.gating else 0
            finally:
                writer.say_where(outputs.unwritten)
            status = _await_job(session, command)
            if session.job.was_interrupted:
                raise KeyboardInterrupt
            return status or own_status


def record(command: JobCommand, timeout_s: float | None) -> tuple[Run, int, bool]:
    """One run with no report, its exit status, and whether Ctrl-C ended it."""
    with contextlib.closing(_start(command, timeout_s)) as session:
        with live_view(session):
            session.poller.attempt("watching the job", session.watch)
        return session.finish(), _await_job(session, command), session.job.was_interrupted


def _start(command: JobCommand, timeout_s: float | None, read_only: bool = False, native: bool = False) -> Session:
    launch = Launch(command.argv, timeout_s)
    from diagnose.collectors.launch.session import Session  # The job need not wait for these imports.

    return Session(launch, read_only, native)


def _await_job(session: Session, command: JobCommand) -> int:
    if not session.job.ended.is_set():
        say(f"The job goes on, no longer watched, after {words.seconds(session.job.wall_s)}.")
    status = session.wait()
    if status == _UNCAUGHT_EXCEPTION and command.interpreter_hint:
        say(command.interpreter_hint)
    return status


def _watch(session: Session, writer: RecordingWriter, duration_s: float | None) -> None:
    def save() -> None:
        writer.save_snapshot(session.snapshot())

    saving = Poll("saving a snapshot", save, every_s=5, budget=0.0005, due_s=5, strict=True)
    session.poller.polls += [_time_limit_poll(session, writer, saving), saving]
    with live_view(session):
        session.watch(duration_s)


def _time_limit_poll(session: Session, writer: RecordingWriter, saving: Poll) -> Poll:
    """We may be killed with the job, so the snapshots must say why, and be recent."""
    watcher = TimeLimitWatcher()

    def look() -> None:
        limit, watcher.reached = watcher.reached, None
        if limit:
            session.assembler.note_event("time-limit", session.job.wall_s, {"seconds": limit.seconds})
            saving.due_s, saving.every_s, saving.budget = 0.0, _LAST_SNAPSHOTS_EVERY_S, _LAST_SNAPSHOTS_BUDGET
            say(f"diagnose: SLURM's time limit of {words.seconds(limit.seconds)} is up. {writer.if_killed()}")

    return Poll("watching the time limit", look, every_s=1)


def _report(session: Session, recording: Recording, writer: RecordingWriter, outputs: Outputs) -> int:
    _return_to(recording.runs[0].job.directory)
    status = writer.save(recording)
    if session.job.ended.is_set():
        session.close()
    delivered = outputs.deliver(recording)
    return status or delivered


def _return_to(folder: str) -> None:
    """A job may remove the working folder and make it anew. Relative paths then mean the new one."""
    try:
        Path.cwd()
    except OSError:
        with contextlib.suppress(OSError):
            os.chdir(folder)
