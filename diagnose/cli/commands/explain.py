"""`diagnose explain`."""

import difflib
import sys
from typing import Annotated

import typer

from diagnose.analyzers.findings import FINDING_IDS
from diagnose.errors import DiagnoseError


def explain(
    finding: Annotated[
        str | None,
        typer.Argument(metavar="[FINDING]", help="Default: list them all.", autocompletion=lambda: [*FINDING_IDS]),
    ] = None,
) -> None:
    """Say what a finding means, how it is recognised, and how it is usually fixed."""
    from diagnose.analyzers.findings.catalogue import CATALOGUE
    from diagnose.reports.terminal.explanations import print_explanation

    name = None if finding is None else finding.strip().lower().replace("_", "-")
    if name is not None and name not in CATALOGUE:
        near = [each for each in CATALOGUE if name and name in each] or difflib.get_close_matches(name, CATALOGUE)
        hint = f"Did you mean {near[0]}?" if near else "`diagnose explain` lists them."
        raise DiagnoseError(f"There is no finding called {finding!r}. {hint}")
    print_explanation(CATALOGUE.get(name or ""), sys.stdout)
