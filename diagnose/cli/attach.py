"""`diagnose attach`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diagnose.cli import gating_options as gate
from diagnose.cli import options
from diagnose.errors import DiagnoseError

DEFAULT_DURATION_S = 20.0


def _path_option(name: str, help: str) -> Any:
    return typer.Option(name, metavar="FILE", help=help, show_default=False)


def attach(
    context: typer.Context,
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="A Dask scheduler.", show_default=False)
    ] = None,
    scheduler_file: Annotated[Path | None, _path_option("--scheduler-file", "The file that it wrote.")] = None,
    pid: Annotated[
        int | None, typer.Option("--pid", metavar="PID", help="A process on this machine, with its children.")
    ] = None,
    duration: Annotated[
        float | None, options.seconds_option("--duration", f"How long to watch ({DEFAULT_DURATION_S:.0f} s).")
    ] = None,
    read_only: options.ReadOnly = False,
    tls_ca_file: Annotated[Path | None, _path_option("--tls-ca-file", "The cluster's certificate authority.")] = None,
    tls_cert: Annotated[Path | None, _path_option("--tls-cert", "Your certificate.")] = None,
    tls_key: Annotated[Path | None, _path_option("--tls-key", "Your private key.")] = None,
    output: options.Output = None,
    json: options.Json = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    trace: options.Trace = None,
    speedscope: options.Speedscope = None,
    fail_on: gate.FailOn = None,
    min_efficiency: gate.MinEfficiency = None,
    max_wall: gate.MaxWall = None,
    max_memory: gate.MaxMemory = None,
    max_serialized: gate.MaxSerialized = None,
    max_share: gate.MaxShare = None,
    baseline: gate.Baseline = None,
    max_slowdown: gate.MaxSlowdown = None,
    save_baseline: gate.SaveBaseline = None,
    config: gate.Config = None,
    no_config: gate.NoConfig = False,
    junit: gate.Junit = None,
) -> None:
    """Watch a job that is already running, and say why it is slow.

    \b
      diagnose attach tcp://host:8786
      diagnose attach --scheduler-file scheduler.json
      diagnose attach --pid 4711

    The job goes on undisturbed, and nothing stays behind. Ctrl-C ends the watch early, with a report.
    """
    from diagnose.cli.attaching import watch_and_report
    from diagnose.cli.gating import gating_for
    from diagnose.cli.outputs import Outputs

    tls = {"tls_ca_file": tls_ca_file, "tls_client_cert": tls_cert, "tls_client_key": tls_key}
    if sum(choice is not None for choice in (address, scheduler_file, pid)) > 1:
        raise DiagnoseError("Give only one of ADDRESS, --scheduler-file and --pid.")
    gating = gating_for(context.params, [scheduler_file, output])
    outputs = Outputs(
        keep=[scheduler_file, output, *tls.values(), *(gating.files if gating else ())],
        json=json,
        html=html,
        markdown=markdown,
        junit=junit,
        trace=trace,
        speedscope=speedscope,
    )
    if pid is None:
        from diagnose.collectors.dask_cluster.target import find_target
        from diagnose.collectors.dask_cluster.watch import ClusterWatch

        watch: Any = ClusterWatch(find_target(address, scheduler_file, tls), read_only)
    else:
        from diagnose.collectors.pyspy.watch import ProcessWatch

        watch = ProcessWatch(pid)
    raise typer.Exit(watch_and_report(watch, outputs, output, duration or DEFAULT_DURATION_S, gating))
