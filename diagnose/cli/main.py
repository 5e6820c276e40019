"""The `diagnose` command. A command imports what is heavy only when it runs, so that `--help` is quick."""

import gc
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from diagnose.cli.commands import attach, check, compare, doctor, explain, fix, report, run
from diagnose.recording.release import VERSION
from diagnose.workflows.messages import report_error


class _Commands(TyperGroup):
    """Gets Ctrl-C before typer, which would turn it into an ordinary exit."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _end_by_sigint()


def _end_by_sigint() -> NoReturn:
    """A shell takes any exit, even with 130, to mean that Ctrl-C was handled, and goes on with its loop or script."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _drop_broken_streams()
    if os.name == "posix":
        signal.raise_signal(signal.SIGINT)
    sys.exit(128 + signal.SIGINT)  # A container's first process is not ended by its own signal.


def _drop_broken_streams() -> None:
    """Python would turn our exit status into 120 if it could not flush a stream on its way out."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


app = typer.Typer(
    name="diagnose",
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=run.RunCommand, context_settings={"allow_interspersed_args": False})(run.run)
app.command()(attach.attach)
app.command()(report.report)
app.command()(compare.compare)
app.command()(check.check)
app.command(cls=run.RunCommand, context_settings={"allow_interspersed_args": False})(fix.fix)
app.command()(explain.explain)
app.command()(doctor.doctor)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"diagnose {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Says why a Dask or multiprocessing job is slow, which line causes it, and what to change.

    Put `diagnose run` where you had `python`:  diagnose run script.py
    """


def main() -> None:
    # Imports make many objects and no garbage, and collecting them again at exit would only delay the prompt.
    gc.set_threshold(100_000)
    try:
        app(prog_name="diagnose")
    except Exception as error:
        sys.exit(report_error(error))
    finally:
        _drop_broken_streams()
        gc.freeze()
