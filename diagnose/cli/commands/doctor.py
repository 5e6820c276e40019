"""`diagnose doctor`."""

import sys

import click


@click.command()
def doctor() -> None:
    """Say what this machine lets diagnose see, and how to get what is missing."""
    from diagnose.collectors.launch.preflight import run_checks
    from diagnose.reports.terminal.checkup import print_checkup

    print_checkup(run_checks(), sys.stdout)
