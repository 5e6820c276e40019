"""The line with which an ordinary report points to `diagnose fix`."""

import shlex
import sys
from pathlib import Path
from typing import TextIO

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.fixes.actions import has_edit_to_try
from diagnose.reports.fix.terminal import print_command


def print_hint(diagnosis: Diagnosis, stream: TextIO) -> None:
    if command := fix_command(diagnosis):
        print(file=stream)
        print_command("Try the fix on a copy:", command, stream)


def fix_command(diagnosis: Diagnosis) -> str | None:
    """None unless the job was a script that ran to its end, and a finding has a remedy that can be an edit."""
    job = diagnosis.run.job
    if job.mode != "run" or job.has_failed or len(job.command) < 2 or not has_edit_to_try(diagnosis):
        return None
    python, script, *arguments = job.command
    if not Path(python).name.startswith("python") or script.startswith("-"):
        return None
    options = [] if python == sys.executable else ["--python", python]
    return shlex.join(["diagnose", "fix", *options, script, *arguments])
