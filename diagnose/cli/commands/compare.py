"""`diagnose compare`."""

import sys
from typing import Any

import click

from diagnose.cli import options
from diagnose.errors import DiagnoseError


@click.command(
    params=[
        click.Argument(["before"], metavar="BASELINE"),
        click.Argument(["after"], metavar="CANDIDATE"),
        options.switch("--run", "Run two commands in turn, so both meet the same noise."),
        options.repeat_option("With --run: how often each runs (5)."),
        options.seconds_option("--timeout", "With --run: the most for one run."),
        options.MAX_SLOWDOWN,
        *options.CONFIG,
        *options.REPORTS,
        options.JUNIT,
    ]
)
def compare(before: str, after: str, run: bool, repeat: int | None, timeout: float | None, **flags: Any) -> None:
    """Say what changed between two versions of a job, and why.

    \b
      diagnose compare before.diagnose after.diagnose
      diagnose compare --run "old/train.py --fast" "train.py --fast"

    The exit status is 3 if the candidate is worse, and 4 if the two cannot be compared.
    """
    from diagnose.workflows.compare import compare_commands, compare_recordings

    if run:
        sys.exit(compare_commands(before, after, flags, repeat, timeout))
    if repeat or timeout:
        raise DiagnoseError("--repeat and --timeout are for running two commands. Add --run, or leave them out.")
    sys.exit(compare_recordings(before, after, flags))
