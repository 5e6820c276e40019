"""The options that several commands share, each declared once."""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from diagnose.errors import DiagnoseError

Command = Callable[..., None]


def option(name: str, metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False, **settings)


def seconds_option(name: str, help: str) -> Any:
    def check(value: float | None) -> float | None:
        if value is not None and not 0 < value < math.inf:
            raise DiagnoseError(f"{name} needs a number of seconds above 0, as in {name} 60.")
        return value

    return option(name, "SECONDS", help, callback=check)


def repeat_option(help: str) -> Any:
    def check(value: int | None) -> int | None:
        if value is not None and not 1 <= value <= 100:
            raise DiagnoseError("--repeat needs a number of runs from 1 to 100, as in --repeat 5.")
        return value

    return option("--repeat", "N", help, callback=check)


RecordingPath = Annotated[
    Path | None, typer.Argument(metavar="[RECORDING]", help="Default: the latest run in this folder.")
]
ReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Run no code on a remote cluster: use only what Dask measures anyway.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Keep the recording at FILE, not in .diagnose/.")
]


def _shared(name: str, metavar: str, help: str, kind: Any = str | None, default: Any = None) -> inspect.Parameter:
    keyword = name.removeprefix("--").replace("-", "_")
    annotation = Annotated[kind, option(name, metavar, help)]
    return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


REPORTS = (
    _shared("--json", "FILE", "Write the diagnosis as JSON to FILE."),
    _shared("--html", "FILE", "Write a page with timeline and flame graph to FILE."),
    _shared("--markdown", "FILE", "Write a summary for a pull request to FILE."),
)
EXPORTS = (
    _shared("--trace", "FILE", "Write a trace for Perfetto to FILE."),
    _shared("--speedscope", "FILE", "Write the stacks for speedscope to FILE."),
)
JUNIT = _shared("--junit", "FILE", "Write the gate's checks as JUnit XML to FILE.")
MAX_SLOWDOWN = _shared("--max-slowdown", "SHARE", "Gate: the least slowdown that counts (0.15).")
CONFIG = (
    _shared("--config", "FILE", "The gate's settings, in place of pyproject.toml's."),
    _shared("--no-config", "", "Ignore [tool.diagnose] in pyproject.toml.", bool, False),
)
# A gate's values stay text here, since a config file's are read by the same code.
GATE = (
    _shared("--fail-on", "ID[,ID]|any", "Gate: fail on these findings.", list[str] | None),
    _shared("--min-efficiency", "SHARE", "Gate: fail below this, as in 0.8."),
    _shared("--max-wall", "TIME", "Gate: a budget for wall time, as in 90s."),
    _shared("--max-memory", "SIZE", "Gate: a budget for peak memory, as in 2GB."),
    _shared("--max-serialized", "SIZE", "Gate: a budget for pickled data."),
    _shared("--max-share", "STATE=SHARE", "Gate: a budget for a state, as in serialize=0.1.", list[str] | None),
    _shared("--baseline", "RECORDING", "Gate: fail on what got worse since then."),
    MAX_SLOWDOWN,
    _shared("--save-baseline", "FILE", "Write a baseline, small enough to commit."),
    *CONFIG,
)


def with_flags(*shared: inspect.Parameter) -> Callable[[Command], Command]:
    """Show typer these options in place of the command's `**flags`, where their values then arrive."""

    def add(command: Command) -> Command:
        *own, _flags = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return add
