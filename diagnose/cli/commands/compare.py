"""`diagnose compare`."""

from typing import Annotated, Any

import typer

from diagnose.cli import options
from diagnose.errors import DiagnoseError


@options.with_flags(options.MAX_SLOWDOWN, *options.CONFIG, *options.REPORTS, options.JUNIT)
def compare(
    before: Annotated[str, typer.Argument(metavar="BASELINE", help="A recording; with --run, a command.")],
    after: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A recording; with --run, a command.")],
    run: Annotated[bool, typer.Option("--run", help="Run two commands in turn, so both meet the same noise.")] = False,
    repeat: Annotated[int | None, options.repeat_option("With --run: how often each runs (5).")] = None,
    timeout: Annotated[float | None, options.seconds_option("--timeout", "With --run: the most for one run.")] = None,
    **flags: Any,
) -> None:
    """Say what changed between two versions of a job, and why.

    \b
      diagnose compare before.diagnose after.diagnose
      diagnose compare --run "old/train.py --fast" "train.py --fast"

    The exit status is 3 if the candidate is worse, and 4 if the two cannot be compared.
    """
    from diagnose.workflows.compare import compare_commands, compare_recordings

    if run:
        raise typer.Exit(compare_commands(before, after, flags, repeat, timeout))
    if repeat or timeout:
        raise DiagnoseError("--repeat and --timeout are for running two commands. Add --run, or leave them out.")
    raise typer.Exit(compare_recordings(before, after, flags))
