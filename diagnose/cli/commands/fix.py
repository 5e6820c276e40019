"""`diagnose fix`."""

from pathlib import Path
from typing import Annotated

import typer

from diagnose.cli import options
from diagnose.errors import DiagnoseError


def fix(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="SCRIPT", hidden=True)] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before running the job many times.")] = False,
    patch: Annotated[Path, options.option("--patch", "FILE", "Where the patch goes (diagnose-fix.patch).")] = Path(
        "diagnose-fix.patch"
    ),
    apply: Annotated[bool, typer.Option("--apply", help="Also make the proved edits in your source.")] = False,
    budget: Annotated[float | None, options.seconds_option("--budget", "Stop then, with what is proved.")] = None,
    check: Annotated[
        str | None, options.option("--check", "COMMAND", "Judges each run in place of its output and files.")
    ] = None,
    tolerance: Annotated[
        float, options.option("--tolerance", "SHARE", "How far printed floats may differ, as in 1e-9.")
    ] = 0.0,
    project: Annotated[Path | None, options.option("--project", "FOLDER", "The folder to copy for the trials.")] = None,
    python: Annotated[
        str | None, options.option("--python", "PATH", "The job's interpreter. It needs no diagnose.")
    ] = None,
    json: Annotated[str | None, options.option("--json", "FILE", "Write what was tried as JSON to FILE.")] = None,
    markdown: Annotated[
        str | None, options.option("--markdown", "FILE", "Write a summary for a pull request to FILE.")
    ] = None,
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

    command = job_command(arguments, module=False, after_dashes=False, python=python)
    how = FixOptions(patch, yes, apply, budget, check, tolerance, project)
    raise typer.Exit(fix_and_report(command, how, {"json": json, "markdown": markdown}))
