"""The options that several commands share, each declared once."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from diagnose.errors import DiagnoseError


def option(name: str, metavar: str, help: str, kind: Callable[[str], Any] = str, **settings: Any) -> click.Option:
    return click.Option(name.split(), metavar=metavar, help=help, type=kind, **settings)


def switch(name: str, help: str) -> click.Option:
    return click.Option(name.split(), is_flag=True, help=help)


def seconds_option(name: str, help: str) -> click.Option:
    def check(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
        if value is not None and not 0 < value < math.inf:
            raise DiagnoseError(f"{name} needs a number of seconds above 0, as in {name} 60.")
        return value

    return option(name, "SECONDS", help, float, callback=check)


def repeat_option(help: str) -> click.Option:
    def check(_context: click.Context, _option: click.Parameter, value: int | None) -> int | None:
        if value is not None and not 1 <= value <= 100:
            raise DiagnoseError("--repeat needs a number of runs from 1 to 100, as in --repeat 5.")
        return value

    return option("--repeat", "N", help, int, callback=check)


def _list_option(name: str, metavar: str, help: str) -> click.Option:
    """Its value is None if it is not given, as any other option's is."""
    return option(name, metavar, help, multiple=True, callback=lambda _context, _option, values: list(values) or None)


JOB = click.Argument(["arguments"], nargs=-1)
RECORDING = click.Argument(["recording"], required=False, type=Path)
PYTHON = option("--python", "PATH", "The job's interpreter. It needs no diagnose.")
READ_ONLY = switch("--read-only", "Run no code on a remote cluster: use only what Dask measures anyway.")
OUTPUT = option("-o --output", "FILE", "Keep the recording at FILE, not in .diagnose/.", Path)
MARKDOWN = option("--markdown", "FILE", "Write a summary for a pull request to FILE.")
REPORTS = (
    option("--json", "FILE", "Write the diagnosis as JSON to FILE."),
    option("--html", "FILE", "Write a page with timeline and flame graph to FILE."),
    MARKDOWN,
)
EXPORTS = (
    option("--trace", "FILE", "Write a trace for Perfetto to FILE."),
    option("--speedscope", "FILE", "Write the stacks for speedscope to FILE."),
)
JUNIT = option("--junit", "FILE", "Write the gate's checks as JUnit XML to FILE.")
MAX_SLOWDOWN = option("--max-slowdown", "SHARE", "Gate: the least slowdown that counts (0.15).")
CONFIG = (
    option("--config", "FILE", "The gate's settings, in place of pyproject.toml's."),
    switch("--no-config", "Ignore [tool.diagnose] in pyproject.toml."),
)
# A gate's values stay text here, since a config file's are read by the same code.
GATE = (
    _list_option("--fail-on", "ID[,ID]|any", "Gate: fail on these findings."),
    option("--min-efficiency", "SHARE", "Gate: fail below this, as in 0.8."),
    option("--max-wall", "TIME", "Gate: a budget for wall time, as in 90s."),
    option("--max-memory", "SIZE", "Gate: a budget for peak memory, as in 2GB."),
    option("--max-serialized", "SIZE", "Gate: a budget for pickled data."),
    _list_option("--max-share", "STATE=SHARE", "Gate: a budget for a state, as in serialize=0.1."),
    option("--baseline", "RECORDING", "Gate: fail on what got worse since then."),
    MAX_SLOWDOWN,
    option("--save-baseline", "FILE", "Write a baseline, small enough to commit."),
    *CONFIG,
)
