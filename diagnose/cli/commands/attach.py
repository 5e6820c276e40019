"""`diagnose attach`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diagnose.cli import options
from diagnose.cli.options import option

DEFAULT_DURATION_S = 20.0


@options.with_flags(*options.REPORTS, *options.EXPORTS, *options.GATE, options.JUNIT)
def attach(
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="A Dask scheduler.", show_default=False)
    ] = None,
    scheduler_file: Annotated[Path | None, option("--scheduler-file", "FILE", "The file that it wrote.")] = None,
    pid: Annotated[int | None, option("--pid", "PID", "A process on this machine, with its children.")] = None,
    duration: Annotated[
        float | None, options.seconds_option("--duration", f"How long to watch ({DEFAULT_DURATION_S:.0f} s).")
    ] = None,
    read_only: options.ReadOnly = False,
    tls_ca_file: Annotated[Path | None, option("--tls-ca-file", "FILE", "The cluster's certificate authority.")] = None,
    tls_cert: Annotated[Path | None, option("--tls-cert", "FILE", "Your certificate.")] = None,
    tls_key: Annotated[Path | None, option("--tls-key", "FILE", "Your private key.")] = None,
    output: options.Output = None,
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
    raise typer.Exit(attach_and_report(target, duration or DEFAULT_DURATION_S, output, flags))
