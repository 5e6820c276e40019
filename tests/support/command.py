"""Drives the real `diagnose` command."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diagnose.recording.model import Run
from diagnose.recording.storage.file import load

DIAGNOSE = [sys.executable, "-m", "diagnose"]
REPORT, RECORDING = "report.json", "run.diagnose"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def json(self) -> dict[str, Any]:
        assert (self.folder / REPORT).exists(), self.stderr
        return json.loads((self.folder / REPORT).read_text())

    @property
    def recording(self) -> Path:
        return self.folder / RECORDING

    @property
    def run(self) -> Run:
        return load(self.recording).runs[-1]


def write_script(folder: Path, source: str, name: str = "job.py") -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source).lstrip("\n"))
    return path


@contextlib.contextmanager
def started(
    folder: Path, *arguments: object, env: Mapping[str, str] | None = None, **popen: Any
) -> Iterator[subprocess.Popen]:
    """`diagnose ARGUMENTS` in a process group of its own, which is killed when the block ends."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*DIAGNOSE, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "DIAGNOSE_DEBUG": "1", **(env or {})},
        start_new_session=True,
        encoding="utf-8",
        errors="replace",
        **{**streams, **popen},
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process: subprocess.Popen, folder: Path, timeout: float = 120, stdin: str | None = None) -> Result:
    stdout, stderr = process.communicate(stdin, timeout)
    return Result(process.returncode, stdout or "", stderr or "", folder)


def diagnose(
    folder: Path, *arguments: object, env: Mapping[str, str] | None = None, stdin: str = "", timeout: float = 120
) -> Result:
    """Run `diagnose ARGUMENTS` in `folder` to its end."""
    with started(folder, *arguments, env=env, stdin=subprocess.PIPE) as process:
        return finish(process, folder, timeout, stdin)


def run_script(
    folder: Path, source: str, *script_arguments: object, options: tuple[object, ...] | list[object] = (), **how: Any
) -> Result:
    """Write `source` to job.py and diagnose it, keeping the JSON and the recording. `how` is as for `diagnose`."""
    write_script(folder, source)
    return diagnose(folder, "run", "--json", REPORT, "-o", RECORDING, *options, "job.py", *script_arguments, **how)


def wait_until(condition: Callable[[], Any], timeout: float = 60) -> Any:
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
