"""`diagnose report`."""

import sys
from pathlib import Path
from typing import Any

import click

from diagnose.cli import options


@click.command(params=[options.RECORDING, *options.REPORTS, *options.EXPORTS])
def report(recording: Path | None, **flags: Any) -> None:
    """Report on a recorded run, or on one in progress.

    With no RECORDING, it takes the latest run in this folder.
    """
    from diagnose.workflows.report import report_recording

    sys.exit(report_recording(recording, flags))
