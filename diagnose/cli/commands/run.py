"""`diagnose run`."""

import sys
from pathlib import Path
from typing import Any

import click

from diagnose.cli import options
from diagnose.cli.job_command import AFTER_DASHES, JobCommand


@click.command(
    cls=JobCommand,
    params=[
        options.JOB,
        options.switch("-m module", "Run a module, as `python -m` does."),
        options.PYTHON,
        options.seconds_option("--timeout", "End the job then, and report."),
        options.seconds_option("--duration", "Report then; the job goes on."),
        options.repeat_option("Run it N times, into one recording."),
        options.switch("--native", "Also sample compiled code. Needs ptrace."),
        options.READ_ONLY,
        options.OUTPUT,
        *options.REPORTS,
        *options.EXPORTS,
        *options.GATE,
        options.JUNIT,
    ],
)
def run(
    arguments: tuple[str, ...],
    module: bool,
    python: str | None,
    timeout: float | None,
    duration: float | None,
    repeat: int | None,
    native: bool,
    read_only: bool,
    output: Path | None,
    **flags: Any,
) -> None:
    """Run a job, and say why it is slow.

    \b
      diagnose run script.py --its --own --options
      diagnose run -m package.module
      diagnose run -- pytest -n 4

    Options after SCRIPT are the script's. The job keeps its input, output and exit status, and the report goes to
    standard error.
    """
    from diagnose.workflows.job_command import job_command
    from diagnose.workflows.run import RunOptions, run_and_report

    after_dashes = click.get_current_context().meta[AFTER_DASHES]
    command = job_command([*arguments], module=module, after_dashes=after_dashes, python=python)
    how = RunOptions(timeout_s=timeout, duration_s=duration, repeat=repeat or 1, read_only=read_only, native=native)
    sys.exit(run_and_report(command, how, output, flags))
