"""The table of `diagnose doctor`."""

from collections.abc import Iterable
from typing import TextIO

from rich.table import Table
from rich.text import Text

from diagnose.reports.terminal.lines import console_for
from diagnose.reports.text import plain


def print_checkup(checks: Iterable[tuple[str, bool, str]], stream: TextIO) -> None:
    """Each check is a name, whether all is well with it, and a sentence."""
    table = Table.grid(padding=(0, 2))
    for overflow in ("ellipsis", "ellipsis", "fold"):
        table.add_column(overflow=overflow, no_wrap=overflow != "fold")
    for name, is_fine, text in checks:
        table.add_row(
            Text("ok", "green") if is_fine else Text("limited", "yellow"), Text(name, "bold"), Text(plain(text))
        )
    console_for(stream).print(table)
