"""Workflow commands, with which GitHub Actions marks the culprit's line in a pull request."""

import os
from pathlib import PurePath

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.result import Check, Gate
from diagnose.recording.model import Run
from diagnose.reports.text import file_name, plain

_LEVELS = {"failed": "error", "undecided": "warning"}
_IN_MESSAGE = str.maketrans({"%": "%25"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(diagnosis: Diagnosis, gate: Gate, workspace: str) -> str:
    """`workspace` is the root of the checkout."""
    return "".join(_annotation(diagnosis.run, check, workspace) for check in gate.checks if check.result in _LEVELS)


def _annotation(run: Run, check: Check, workspace: str) -> str:
    properties = {}
    if check.place and (file := _in_checkout(run, check.place.file, workspace)):
        properties = {"file": file, "line": str(check.place.line)}
    properties["title"] = f"diagnose {check.name}"
    listed = ",".join(f"{name}={plain(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    message = "%0A".join(plain(line).translate(_IN_MESSAGE) for line in check.lines)
    return f"::{_LEVELS[check.result]} {listed}::{message}\n"


def _in_checkout(run: Run, file: str, workspace: str) -> str | None:
    path = PurePath(os.path.normpath(PurePath(run.job.directory, file)))
    if "site-packages" in path.parts or file.startswith("<"):
        return None
    if workspace and path.is_relative_to(workspace):
        return path.relative_to(workspace).as_posix()
    # The recording may come from another job, whose checkout lay elsewhere.
    return PurePath(file_name(run, str(path))).as_posix()
