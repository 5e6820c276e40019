"""`diagnose check`."""

import sys
from pathlib import Path
from typing import Any

import click

from diagnose.cli import options


@click.command(params=[options.RECORDING, *options.GATE, *options.REPORTS, options.JUNIT])
def check(recording: Path | None, **flags: Any) -> None:
    """Pass or fail a recorded run, for CI.

    With no rule given here or in pyproject.toml, it fails on any finding. The exit status is 3 if the gate failed,
    and 4 if it could not judge. With no RECORDING, it takes the latest run in this folder.
    """
    from diagnose.workflows.report import check_recording

    sys.exit(check_recording(recording, flags))
