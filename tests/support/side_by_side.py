"""Runs one script bare and under `diagnose run`."""

import subprocess
import sys
from pathlib import Path

from tests.support.command import RECORDING, REPORT, Result, diagnose, write_script


def same_as_bare(
    folder: Path, source: str, *flags: str, stdin: str = "", status: int = 0, python: str = sys.executable
) -> Result:
    """The watched run, once its status and output are shown to be the bare run's. `flags` are the interpreter's."""
    write_script(folder, source)
    command = [python, *flags, "job.py"]
    bare = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True, timeout=60)
    assert bare.returncode == status, bare.stderr
    watched = diagnose(folder, "run", "--json", REPORT, "-o", RECORDING, "--", *command, stdin=stdin, timeout=60)
    assert (watched.status, watched.stdout) == (status if status >= 0 else 128 - status, bare.stdout), watched.stderr
    assert watched.stderr.count("Warning") <= bare.stderr.count("Warning"), watched.stderr
    return watched


def tasks_seen(result: Result) -> dict[str, int]:
    return {group.name: group.items for group in result.run.groups}


def faults(result: Result) -> list[str]:
    return [gap.text for gap in result.run.gaps if gap.kind == "probe-fault"]
