"""`diagnose fix`."""

import sys
from pathlib import Path

import click

from diagnose.cli import options
from diagnose.cli.job_command import JobCommand
from diagnose.cli.options import option
from diagnose.errors import DiagnoseError


@click.command(
    cls=JobCommand,
    params=[
        options.JOB,
        options.switch("--yes -y", "Do not ask before running the job many times."),
        option("--patch", "FILE", "Where the patch goes (diagnose-fix.patch).", Path, default="diagnose-fix.patch"),
        options.switch("--apply", "Also make the proved edits in your source."),
        options.seconds_option("--budget", "Stop then, with what is proved."),
        option("--check", "COMMAND", "Judges each run in place of its output and files."),
        option("--tolerance", "SHARE", "How far printed floats may differ, as in 1e-9.", float, default=0.0),
        option("--project", "FOLDER", "The folder to copy for the trials.", Path),
        options.PYTHON,
        option("--json", "FILE", "Write what was tried as JSON to FILE."),
        options.MARKDOWN,
    ],
)
def fix(
    arguments: tuple[str, ...],
    yes: bool,
    patch: Path,
    apply: bool,
    budget: float | None,
    check: str | None,
    tolerance: float,
    project: Path | None,
    python: str | None,
    json: str | None,
    markdown: str | None,
) -> None:
    """Try the advice on a copy, and hand over a patch.

    \b
      diagnose fix script.py --its --own --options
      git apply diagnose-fix.patch

    An edit is kept only if the job gets faster and its exit status, output and files stay the same. The job runs about
    ten times, and what it does outside its folder is repeated each time.
    """
    if not arguments:
        raise DiagnoseError("Nothing to fix. Use: diagnose fix SCRIPT")
    if not 0 <= tolerance < 1:
        raise DiagnoseError("--tolerance needs a share from 0 to below 1, as in --tolerance 1e-9.")

    from diagnose.workflows.fixing.steps import FixOptions, fix_and_report
    from diagnose.workflows.job_command import job_command

    command = job_command([*arguments], module=False, after_dashes=False, python=python)
    how = FixOptions(patch, yes, apply, budget, check, tolerance, project)
    sys.exit(fix_and_report(command, how, {"json": json, "markdown": markdown}))
