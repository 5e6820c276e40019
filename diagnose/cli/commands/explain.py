"""`diagnose explain`."""

import sys

import click

from diagnose.errors import DiagnoseError


@click.command(params=[click.Argument(["finding"], required=False)])
def explain(finding: str | None) -> None:
    """Say what a finding means, how it is recognised, and how it is usually fixed.

    With no FINDING, list them all.
    """
    import difflib

    from diagnose.analyzers.findings.catalogue import CATALOGUE
    from diagnose.reports.terminal.explanations import print_explanation

    name = None if finding is None else finding.strip().lower().replace("_", "-")
    if name is not None and name not in CATALOGUE:
        near = [each for each in CATALOGUE if name and name in each] or difflib.get_close_matches(name, CATALOGUE)
        hint = f"Did you mean {near[0]}?" if near else "`diagnose explain` lists them."
        raise DiagnoseError(f"There is no finding called {finding!r}. {hint}")
    print_explanation(CATALOGUE.get(name or ""), sys.stdout)
