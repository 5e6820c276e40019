"""`diagnose report`."""

from typing import Any

import typer

from diagnose.cli import options


@options.with_flags(*options.REPORTS, *options.EXPORTS)
def report(recording: options.RecordingPath = None, **flags: Any) -> None:
    """Report on a recorded run, or on one in progress."""
    from diagnose.workflows.report import report_recording

    raise typer.Exit(report_recording(recording, flags))
