"""The `diagnose` command. A command imports what is heavy only when it runs, so that `--help` is quick."""

import gc
import os
import signal
import sys
from typing import Any, NoReturn

import click

from diagnose.cli.commands import attach, check, compare, doctor, explain, fix, report, run
from diagnose.recording.release import VERSION
from diagnose.workflows.messages import report_error


class _Commands(click.Group):
    """Gets Ctrl-C before click, which would turn it into an ordinary exit."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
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


def _complete(_context: click.Context | None = None, _option: object = None, is_asked: bool = True) -> None:
    if is_asked:
        from diagnose.cli.completion import complete

        complete(app)


def _completion_option(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, is_eager=True, expose_value=False, callback=_complete, help=help)


@click.group(
    cls=_Commands,
    commands=[
        run.run,
        attach.attach,
        report.report,
        compare.compare,
        check.check,
        fix.fix,
        explain.explain,
        doctor.doctor,
    ],
    params=[
        _completion_option("--install-completion", "Set up tab completion in your shell."),
        _completion_option("--show-completion", "Show the script that does so."),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="diagnose %(version)s")
def app() -> None:
    """Says why a Dask or multiprocessing job is slow, which line causes it, and what to change.

    Put `diagnose run` where you had `python`:  diagnose run script.py
    """


def main() -> None:
    # Imports and tasks make many objects and no garbage. To collect them, also at exit, would only delay the prompt.
    gc.set_threshold(300_000)
    try:
        _complete(is_asked="_DIAGNOSE_COMPLETE" in os.environ)
        # The job's arguments are its own, so click must not expand them on Windows.
        app(prog_name="diagnose", windows_expand_args=False)
    except Exception as error:
        sys.exit(report_error(error))
    finally:
        _drop_broken_streams()
        gc.freeze()
