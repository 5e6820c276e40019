"""`diagnose run`."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from diagnose.cli import options

_AFTER_DASHES = "diagnose.after_dashes"


class RunCommand(TyperCommand):
    """Remembers whether `--` came before the job's arguments, which the parser does not tell."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        ours = given[: len(given) - len(ctx.params.get("arguments") or ())]
        ctx.meta[_AFTER_DASHES] = ours[-1:] == ["--"]
        return rest

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", "SCRIPT [ARGS]..."]


@options.with_flags(*options.REPORTS, *options.EXPORTS, *options.GATE, options.JUNIT)
def run(
    context: typer.Context,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="SCRIPT", hidden=True)] = None,
    module: Annotated[bool, typer.Option("-m", help="Run a module, as `python -m` does.")] = False,
    python: Annotated[
        str | None, options.option("--python", "PATH", "The job's interpreter. It needs no diagnose.")
    ] = None,
    timeout: Annotated[float | None, options.seconds_option("--timeout", "End the job then, and report.")] = None,
    duration: Annotated[float | None, options.seconds_option("--duration", "Report then; the job goes on.")] = None,
    repeat: Annotated[int | None, options.repeat_option("Run it N times, into one recording.")] = None,
    native: Annotated[bool, typer.Option("--native", help="Also sample compiled code. Needs ptrace.")] = False,
    read_only: options.ReadOnly = False,
    output: options.Output = None,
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

    command = job_command(arguments or [], module=module, after_dashes=context.meta[_AFTER_DASHES], python=python)
    how = RunOptions(timeout_s=timeout, duration_s=duration, repeat=repeat or 1, read_only=read_only, native=native)
    raise typer.Exit(run_and_report(command, how, output, flags))
