"""Tab completion, by typer. It knows more shells than click, but takes 0.15 s to import, so nothing else uses it."""

import inspect
from collections.abc import Callable

import click
import typer

from diagnose.analyzers.findings import FINDING_IDS


def complete(commands: click.Group) -> None:
    """Shows or installs the shell's script, or answers it, and exits."""
    app = typer.Typer(rich_markup_mode=None, context_settings=dict(commands.context_settings))
    for name, command in commands.commands.items():
        app.command(name, help=command.help)(_with_parameters_of(command))
    app(prog_name="diagnose")


def _with_parameters_of(command: click.Command) -> Callable[[], None]:
    def function() -> None:
        """Never called."""

    function.__signature__ = inspect.Signature([*map(_parameter, command.params)])  # type: ignore[attr-defined]
    return function


def _parameter(given: click.Parameter) -> inspect.Parameter:
    kind: type = str
    if isinstance(given, click.Option):
        declared = typer.Option(None, *given.opts, help=given.help)
        if given.is_flag:
            kind = bool
    elif given.name == "finding":
        declared = typer.Argument(None, autocompletion=lambda: [*FINDING_IDS])
    else:
        declared = typer.Argument(None)
    return inspect.Parameter(str(given.name), inspect.Parameter.KEYWORD_ONLY, default=declared, annotation=kind)
