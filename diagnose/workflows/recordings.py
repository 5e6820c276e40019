"""How commands find a recording to read, and keep the one that they make."""

import contextlib
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from diagnose.analyzers import words
from diagnose.errors import DiagnoseError
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.recording.storage import atomic, file, store
from diagnose.workflows.messages import report_error, say


def open_recording(asked: Path | None) -> tuple[Path, Recording]:
    """The recording at `asked` or the run in progress for it; with None, the latest run."""
    path = store.latest() if asked is None else store.newest_version(asked)
    recording = file.load(path)
    if recording.in_progress:
        job = recording.runs[-1].job
        age = words.seconds(max(time.time() - job.started_at - job.wall_s, 0.1))
        say(f"{path} is an unfinished run: its first {words.seconds(job.wall_s)}, as saved {age} ago.")
    elif asked is None:
        say(f"Latest run: {path}")
    return path, recording


class RecordingWriter:
    """The place of a new recording. Making it checks that a place which was asked for can be written."""

    def __init__(self, asked: Path | None, label: str) -> None:
        if asked is not None:
            if str(asked) == "-":
                raise DiagnoseError("A recording cannot go to standard output. Give -o the name of a file.")
            atomic.check_writable(asked)
        self._asked = asked
        self._name = store.new_name(label)
        self._kept_at: Path | None = None
        self._snapshot: Path | None = None
        path = asked or store.new_path(self._name)
        if path and not atomic.is_stream(path):
            self._snapshot = store.snapshot_path(path)

    def save_snapshot(self, run: Run) -> None:
        if self._snapshot:
            # If the disk stays full, the last save says so.
            with contextlib.suppress(DiagnoseError):
                file.save(Recording([run], VERSION, in_progress=True), self._snapshot)

    def if_killed(self) -> str:
        if self._snapshot is None:
            return "If the job is killed, no recording is kept."
        return f"If no report follows, get it with: diagnose report {shlex.quote(str(self._snapshot))}"

    def save(self, recording: Recording) -> int:
        """Returns an exit status: a failure counts only if the file was asked for."""
        try:
            self._save_at(self._asked or self._default_place(), recording)
        except Exception as error:
            status = report_error(error)
            if self._asked is None:
                return 0
            self._rescue(recording)
            return status
        return 0

    def say_where(self, unwritten: Sequence[str] = ()) -> None:
        """`unwritten` are the formats whose files were lost, and can be made again from the recording."""
        if self._kept_at is None:
            return
        path = shlex.quote(str(self._kept_at))
        if self._asked in (None, self._kept_at):
            say(f"Recording: {path}")
        else:
            say(f"Recording, kept here instead: {path}")
        for kind in unwritten:
            command = "check" if kind == "junit" else "report"
            say(f"To write the missing file: diagnose {command} {path} --{kind} FILE")

    def _rescue(self, recording: Recording) -> None:
        """If this fails too, the first message has said all that the user can act on."""
        if path := store.new_path(self._name):
            with contextlib.suppress(Exception):
                self._save_at(path, recording)
            store.remove_if_unused(path.parent)

    def _default_place(self) -> Path:
        # Looked for anew, since the job may have removed the folder that was chosen at the start.
        path = store.new_path(self._name)
        if path is None:
            raise DiagnoseError("No folder could be written, so the recording is not kept. Name a file with -o.")
        return path

    def _save_at(self, path: Path, recording: Recording) -> None:
        file.save(recording, path)
        if not atomic.is_stream(path):
            self._kept_at = path
        if self._snapshot:
            with contextlib.suppress(OSError):
                self._snapshot.unlink()
        if path != self._asked:
            store.prune(path.parent)
