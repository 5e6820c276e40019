"""The course of `diagnose fix`."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from diagnose.collectors.trials.project import Project, survey
from diagnose.collectors.trials.workspace import workspace_for
from diagnose.errors import DiagnoseError
from diagnose.fixes.outcome import Outcome
from diagnose.recording.secrets import mask_command
from diagnose.recording.storage import atomic
from diagnose.reports.fix.exports import render_fix_json, render_fix_markdown
from diagnose.reports.fix.terminal import print_outcome
from diagnose.workflows.fixing import consent, delivery
from diagnose.workflows.fixing.bench import Bench, Stopped
from diagnose.workflows.fixing.search import Search
from diagnose.workflows.gating.config import Flags
from diagnose.workflows.job_command import JobCommand
from diagnose.workflows.messages import report_error, say
from diagnose.workflows.outputs import Outputs

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class FixOptions(NamedTuple):
    patch: Path
    yes: bool
    apply: bool
    budget_s: float | None
    check: str | None
    tolerance: float
    project: Path | None


def fix_and_report(command: JobCommand, how: FixOptions, flags: Flags) -> int:
    """Returns the exit status. After Ctrl-C, raises KeyboardInterrupt once what was proved is handed over."""
    script = _checked_script(command, how)
    outputs = Outputs(flags, [script, how.patch])
    argv = [os.path.abspath(command.argv[0]), *command.argv[1:]]  # noqa: PTH100 (a link makes the environment)
    project = survey(script, argv[2:], how.project)
    consent.announce(argv, project, how.budget_s)
    if not how.yes and not consent.agrees():
        say("Nothing was run.")
        return 0
    outcome = Outcome(mask_command(argv), Path.cwd(), by_check=bool(how.check))
    with _interruptible_once() as received:
        originals, status = _search(project, script.resolve(), argv, how, outcome)
        status = _hand_over(outcome, originals, how, outputs) or status
    if outcome.stop == "job-failed" and command.interpreter_hint:
        say(command.interpreter_hint)
    if signal.SIGINT in received:
        raise KeyboardInterrupt
    if received:
        return 128 + received[0]
    return (outcome.stop == "job-failed" and outcome.exit_code) or status


def _checked_script(command: JobCommand, how: FixOptions) -> Path:
    if command.script is None or not command.script.is_file():
        raise DiagnoseError(f"{command.script} is not a file that can be edited. Use: diagnose fix SCRIPT")
    if how.project and not how.project.is_dir():
        raise DiagnoseError(f"--project needs a folder, and {how.project} is none.")
    if str(how.patch) == "-" or how.patch.suffix == ".py" or how.patch.resolve() == command.script.resolve():
        raise DiagnoseError(f"The patch cannot go to {how.patch}. Give --patch a name such as faster.patch")
    atomic.check_writable(how.patch)
    return command.script


def _search(
    project: Project, script: Path, argv: list[str], how: FixOptions, outcome: Outcome
) -> tuple[Mapping[Path, bytes], int]:
    """Returns the user's sources as they were, and the status for a fault. No fault loses what was proved."""
    began, bench, status = time.monotonic(), None, 0
    with workspace_for(project, script) as workspace:
        try:
            bench = Bench(workspace, argv, how.budget_s)
            Search(bench, outcome, script, how.check, how.tolerance).improve()
        except Stopped as stopped:
            outcome.stop, outcome.stop_reason = stopped.stop, stopped.reason
        except KeyboardInterrupt:
            outcome.stop, outcome.stop_reason = "interrupted", "It was interrupted."
        except Exception as error:
            outcome.stop, outcome.stop_reason = "interrupted", "It stopped at an error."
            status = report_error(error)
    outcome.runs, outcome.wall_s = bench.runs if bench else 0, time.monotonic() - began
    return workspace.sources, status


def _hand_over(outcome: Outcome, originals: Mapping[Path, bytes], how: FixOptions, outputs: Outputs) -> int:
    status = 0
    try:
        if outcome.kept:
            delivery.write_patch(outcome, originals, how.patch)
        if outcome.kept and how.apply and outcome.stop != "interrupted":
            delivery.apply(outcome, originals)
    except DiagnoseError as error:
        status = report_error(error)
    renderers = {"json": render_fix_json, "markdown": render_fix_markdown}
    status = outputs.write(lambda kind: renderers[kind](outcome)) or status
    say("")
    outputs.show(lambda terminal: print_outcome(outcome, terminal))
    return status


@contextlib.contextmanager
def _interruptible_once() -> Iterator[list[int]]:
    """The first signal ends the search. Later ones must not cut short the cleaning up."""
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    wanted = [number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
