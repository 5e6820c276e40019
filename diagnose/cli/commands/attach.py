"""`diagnose attach`."""

import sys
from pathlib import Path
from typing import Any

import click

from diagnose.cli import options
from diagnose.cli.options import option

DEFAULT_DURATION_S = 20.0


@click.command(
    params=[
        click.Argument(["address"], required=False),
        option("--scheduler-file", "FILE", "The file that the scheduler wrote.", Path),
        option("--pid", "PID", "A process on this machine, with its children.", int),
        options.seconds_option("--duration", f"How long to watch ({DEFAULT_DURATION_S:.0f} s)."),
        options.READ_ONLY,
        option("--tls-ca-file", "FILE", "The cluster's certificate authority.", Path),
        option("--tls-cert", "FILE", "Your certificate.", Path),
        option("--tls-key", "FILE", "Your private key.", Path),
        options.OUTPUT,
        *options.REPORTS,
        *options.EXPORTS,
        *options.GATE,
        options.JUNIT,
    ]
)
def attach(
    address: str | None,
    scheduler_file: Path | None,
    pid: int | None,
    duration: float | None,
    read_only: bool,
    tls_ca_file: Path | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    output: Path | None,
    **flags: Any,
) -> None:
    """Watch a job that is already running, and say why it is slow.

    \b
      diagnose attach tcp://host:8786
      diagnose attach --scheduler-file scheduler.json
      diagnose attach --pid 4711

    The job goes on undisturbed, and nothing stays behind. Ctrl-C ends the watch early, with a report.
    """
    from diagnose.workflows.attach import Target, attach_and_report

    tls = {"tls_ca_file": tls_ca_file, "tls_client_cert": tls_cert, "tls_client_key": tls_key}
    target = Target(address, scheduler_file, pid, tls, read_only)
    sys.exit(attach_and_report(target, duration or DEFAULT_DURATION_S, output, flags))
