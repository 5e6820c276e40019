"""The steps of `diagnose report` and `diagnose check`, which start from a recording."""

from pathlib import Path

from diagnose.workflows.gating.config import Flags
from diagnose.workflows.gating.steps import gating_for
from diagnose.workflows.outputs import Outputs
from diagnose.workflows.recordings import open_recording


def report_recording(asked: Path | None, flags: Flags) -> int:
    path, recording = open_recording(asked)
    return Outputs(flags, [asked, path]).deliver(recording)


def check_recording(asked: Path | None, flags: Flags) -> int:
    path, recording = open_recording(asked)
    gating = gating_for(flags, [asked, path], needed=True)
    return Outputs(flags, [asked, path], gating).deliver(recording)
