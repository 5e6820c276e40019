"""The course of `diagnose compare`."""

import contextlib
import shlex
import shutil
from pathlib import Path

from diagnose.cli.baseline import load_baseline
from diagnose.cli.config import Settings
from diagnose.cli.gating import tell_github
from diagnose.cli.job_command import JobCommand, job_command
from diagnose.cli.messages import say
from diagnose.cli.outputs import GATE_STATUS, RENDERERS, Outputs, diagnose
from diagnose.cli.recordings import open_recording
from diagnose.errors import DiagnoseError
from diagnose.gate.rules import DEFAULT_SLOWDOWN, RUNS_NEEDED, Rules
from diagnose.recording.model import Recording, Run

Files = dict[str, str | None]


def compare_recordings(before: str, after: str, settings: Settings, files: Files) -> int:
    if any(name.partition(" ")[0].endswith((".py", "python")) for name in (before, after)):
        raise DiagnoseError(f"To compare two commands, add --run: diagnose compare --run {shlex.join([before, after])}")
    baseline, (path, candidate) = load_baseline(Path(before)), open_recording(Path(after))
    outputs = Outputs(job_owns_stdout=False, keep=[Path(before), Path(after), path], **files)
    return _report(baseline.runs, candidate.runs, settings, outputs)


def compare_commands(
    before: str, after: str, settings: Settings, files: Files, repeat: int | None, timeout_s: float | None
) -> int:
    from diagnose.cli.running import record

    commands, rounds = [_command(before), _command(after)], repeat or RUNS_NEEDED
    outputs = Outputs(job_owns_stdout=True, keep=[command.script for command in commands], **files)
    runs: tuple[list[Run], list[Run]] = ([], [])
    for number in range(rounds):
        # Each goes first in turn, so that a machine which drifts favours neither.
        for side in (0, 1) if number % 2 == 0 else (1, 0):
            name = ("baseline", "candidate")[side]
            say(f"diagnose: {name}, run {number + 1} of {rounds}")
            run, status, was_interrupted = record(commands[side], timeout_s)
            runs[side].append(run)
            if status:
                say(f"diagnose: the {name} ended with status {status}.")
                if all(runs):
                    _report(*runs, settings, outputs)
                if was_interrupted:
                    raise KeyboardInterrupt
                return status
    return _report(*runs, settings, outputs)


def _command(text: str) -> JobCommand:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise DiagnoseError(f"Cannot read the command {text}: {error}. Check its quotes.") from None
    if words[:1] == ["-m"]:
        return job_command(words[1:], module=True, after_dashes=False, python=None)
    is_program = bool(words) and not words[0].endswith(".py") and shutil.which(words[0]) is not None
    return job_command(words, module=False, after_dashes=is_program, python=None)


def _report(before: list[Run], after: list[Run], settings: Settings, outputs: Outputs) -> int:
    baseline, candidate = ([diagnose(Recording([run])) for run in runs] for runs in (before, after))

    from diagnose.gate.judge import judge
    from diagnose.reports.exports.json_report import render_comparison_json
    from diagnose.reports.terminal import comparison

    rules = Rules(max_slowdown=settings.get("max_slowdown", DEFAULT_SLOWDOWN), accept=settings["accept"])
    gate = judge(candidate, rules, baseline)

    def render(kind: str) -> str:
        if kind == "html":
            from diagnose.reports.html.page import render_comparison_html

            return render_comparison_html(baseline[-1], candidate[-1], gate)
        if kind == "json":
            return render_comparison_json(baseline[-1], candidate[-1], gate)
        return RENDERERS[kind](candidate[-1], gate)

    status = outputs.write(render)
    if outputs.terminal is not None:
        with contextlib.suppress(OSError, SystemExit):
            comparison.print_comparison(baseline, candidate, gate, outputs.terminal)
    tell_github(candidate[-1], gate)
    return status or GATE_STATUS[gate.result]
