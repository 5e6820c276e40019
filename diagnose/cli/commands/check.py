"""`diagnose check`."""

from typing import Any

import typer

from diagnose.cli import options


@options.with_flags(*options.GATE, *options.REPORTS, options.JUNIT)
def check(recording: options.RecordingPath = None, **flags: Any) -> None:
    """Pass or fail a recorded run, for CI.

    With no rule given here or in pyproject.toml, it fails on any finding. The exit status is 3 if the gate failed,
    and 4 if it could not judge.
    """
    from diagnose.workflows.report import check_recording

    raise typer.Exit(check_recording(recording, flags))
