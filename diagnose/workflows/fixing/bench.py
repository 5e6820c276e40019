"""Runs versions of the job in the copy, within the budget, and reads their results."""

import gzip
import hashlib
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from diagnose.analyzers import words
from diagnose.collectors.launch.job_process import inherited_environment
from diagnose.collectors.trials.process import Ending, Streams, run_trial
from diagnose.collectors.trials.project import changed
from diagnose.collectors.trials.workspace import Workspace
from diagnose.fixes.outcome import Stop
from diagnose.fixes.proof.sameness import Result
from diagnose.recording.model import Run
from diagnose.recording.storage import file
from diagnose.workflows.messages import say

MOST_RUNS = 60
Version = Mapping[Path, bytes]
"""The files that differ from the user's."""

_LARGEST_TEXT_BYTES = 8_000_000  # Several results are held at once.
_LAST_LINES = 8
# As `-m diagnose`, but a file of the job's cannot stand in for a module of ours.
_DIAGNOSE = [sys.executable, "-c", "import sys; del sys.path[0]; from diagnose.cli.main import main; main()"]


class Stopped(Exception):
    """The search cannot go on. What was proved until then stands."""

    def __init__(self, stop: Stop, reason: str) -> None:
        self.stop, self.reason = stop, reason


class Bench:
    def __init__(self, workspace: Workspace, command: list[str], budget_s: float | None) -> None:
        self.workspace, self.runs = workspace, 0
        self._command = [command[0], *map(workspace.relocation.in_text, command[1:])]
        self._deadline = None if budget_s is None else time.monotonic() + budget_s
        self._environment = workspace.relocation.environment(inherited_environment(), command[0])
        self._environment |= {"TMPDIR": str(workspace.temporary), "PWD": str(workspace.here)}
        self._streams = Streams(_job_input(), workspace.folder / "stdout", workspace.folder / "stderr")

    def run(self, version: Version, what: str, limit_s: float | None = None) -> Result | None:
        """Without the probe. None if it took longer than `limit_s`."""
        return self._run(self._command, version, what, limit_s)

    def record(self, version: Version, what: str, limit_s: float) -> tuple[Result, Run] | None:
        """With the probe."""
        recording = self.workspace.folder / "run.diagnose"
        recording.unlink(missing_ok=True)
        command = [*_DIAGNOSE, "run", "--no-config", "-o", str(recording), "--", *self._command]
        result = self._run(command, version, what, limit_s)
        if result is None or not recording.exists():
            return None
        run = file.load(recording).runs[-1]
        return replace(result, status=run.job.exit_code or 0), run  # A fault of ours is not the job's status.

    def passes(self, check: str, limit_s: float) -> bool:
        """Runs the user's check on what the last run left, with that run's output as its input."""
        folder = self.workspace.folder
        streams = Streams(self._streams.stdout, folder / "check-stdout", self._streams.stderr)
        shell = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
        return self._execute([*shell, self.workspace.relocation.in_text(check)], streams, limit_s).status == 0

    def last_errors(self) -> list[str]:
        text = self._streams.stderr.read_bytes()[-10_000:].decode(errors="replace")
        return self.workspace.relocation.out_of_text(text).strip().splitlines()[-_LAST_LINES:]

    def need(self, runs: int, each_s: float) -> None:
        """Stops the search now if these runs cannot all be made."""
        if self.runs + runs > MOST_RUNS:
            raise Stopped("budget", f"It stopped at its limit of {MOST_RUNS} runs.")
        if self._deadline is not None and time.monotonic() + runs * each_s > self._deadline:
            raise _out_of_time()

    def _run(self, command: list[str], version: Version, what: str, limit_s: float | None) -> Result | None:
        self.need(1, 0)
        self.runs += 1
        say(f"  run {self.runs}: {what}")
        self.workspace.prepare(version)
        users_files = self.workspace.project.stamps()
        ending = self._execute(command, self._streams, limit_s)
        self._stop_if_touched(changed(users_files, self.workspace.project.stamps()))
        if ending.status is None:
            return None
        files = {os.path.relpath(path): _content(copy) for path, copy in self.workspace.written().items()}
        return Result(ending.status, ending.wall_s, _content(self._streams.stdout), files)

    def _execute(self, command: list[str], streams: Streams, limit_s: float | None) -> Ending:
        left_s = None if self._deadline is None else max(self._deadline - time.monotonic(), 0)
        by_budget = left_s is not None and (limit_s is None or left_s < limit_s)
        ending = run_trial(command, self.workspace.here, self._environment, streams, left_s if by_budget else limit_s)
        if ending.status is None and by_budget:
            raise _out_of_time()
        return ending

    def _stop_if_touched(self, files: list[Path]) -> None:
        """The first run is of the unedited job, so no edited one gets to write there."""
        # The user may go on editing, and editors keep hidden files and backups.
        sources = self.workspace.sources
        data = [p for p in files if p not in sources and not p.name.startswith((".", "#")) and p.name[-1] != "~"]
        if data := [path for path in data if path.suffix != ".py" and not _is_our_output(path)]:
            raise Stopped(
                "left-the-copy",
                f"{words.counted(len(data), 'file')} of yours changed during a run, such as `{data[0]}`, so "
                "it stopped. If the job builds that path by itself, make it relative. If another program wrote "
                "there, try again when that has ended.",
            )


def _out_of_time() -> Stopped:
    return Stopped("budget", "The time of --budget is used up. With more, it may find more.")


def _job_input() -> Path:
    """A file can be read again by each run. A pipe or a terminal cannot."""
    given = Path(os.path.realpath("/dev/stdin"))
    return given if os.access(given, os.R_OK) and given.is_file() else Path(os.devnull)


def _is_our_output(path: Path) -> bool:
    try:
        return any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    except OSError:
        return False


def _content(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    if not path.is_file():
        return "removed"
    try:
        return _read(path, packed=path.suffix == ".gz")  # gzip notes the time in its header.
    except (gzip.BadGzipFile, EOFError):
        return _read(path, packed=False)


def _read(path: Path, packed: bool) -> str:
    with gzip.open(path) if packed else path.open("rb") as stream:
        head = stream.read(_LARGEST_TEXT_BYTES)
        if len(head) < _LARGEST_TEXT_BYTES and b"\0" not in head:
            return head.decode(errors="surrogateescape")
        checksum = hashlib.sha256(head)
        while block := stream.read(_LARGEST_TEXT_BYTES):
            checksum.update(block)
    return f"sha256:{checksum.hexdigest()}"
