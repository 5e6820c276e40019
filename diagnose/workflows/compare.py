"""The steps of `diagnose compare`."""

import os
import shlex
import shutil
from pathlib import Path

from diagnose.errors import DiagnoseError
from diagnose.gate.rules import DEFAULT_SLOWDOWN, RUNS_NEEDED, Rules
from diagnose.recording.model import Run
from diagnose.workflows.gating.baseline import load_baseline
from diagnose.workflows.gating.config import Flags, for_command
from diagnose.workflows.gating.github import publish_to_github
from diagnose.workflows.gating.steps import GATE_STATUS
from diagnose.workflows.job_command import JobCommand, job_command
from diagnose.workflows.messages import say
from diagnose.workflows.outputs import Outputs, diagnose
from diagnose.workflows.recordings import open_recording


def compare_recordings(before: str, after: str, flags: Flags) -> int:
    rules = _rules(flags)
    if any(name.partition(" ")[0].endswith((".py", "python")) for name in (before, after)):
        raise DiagnoseError(f"To compare two commands, add --run: diagnose compare --run {shlex.join([before, after])}")
    baseline = load_baseline(Path(before))
    path, candidate = open_recording(Path(after))
    outputs = Outputs(flags, [Path(before), Path(after), path])
    return _report(baseline.runs, candidate.runs, rules, outputs)


def compare_commands(before: str, after: str, flags: Flags, repeat: int | None, timeout_s: float | None) -> int:
    from diagnose.workflows.run import record

    rules = _rules(flags)
    commands = [_command(before), _command(after)]
    rounds = repeat or RUNS_NEEDED
    outputs = Outputs(flags, [command.script for command in commands], job_owns_stdout=True)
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
                    _report(*runs, rules, outputs)
                if was_interrupted:
                    raise KeyboardInterrupt
                return status
    return _report(*runs, rules, outputs)


def _rules(flags: Flags) -> Rules:
    """Of the project's settings, only those about a comparison apply."""
    settings = for_command(flags)
    return Rules(max_slowdown=settings.get("max_slowdown", DEFAULT_SLOWDOWN), accept=settings["accept"])


def _command(text: str) -> JobCommand:
    try:
        # On Windows a backslash is part of a path.
        words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise DiagnoseError(f"Cannot read the command {text}: {error}. Check its quotes.") from None
    if words[:1] == ["-m"]:
        return job_command(words[1:], module=True, after_dashes=False, python=None)
    is_program = bool(words) and not words[0].endswith(".py") and shutil.which(words[0]) is not None
    return job_command(words, module=False, after_dashes=is_program, python=None)


def _report(before: list[Run], after: list[Run], rules: Rules, outputs: Outputs) -> int:
    baseline, candidate = ([diagnose(run) for run in runs] for runs in (before, after))

    from diagnose.gate.judge import judge
    from diagnose.reports.exports.json_report import render_comparison_json
    from diagnose.reports.terminal import comparison
    from diagnose.workflows.formats import RENDERERS

    gate = judge(candidate, rules, baseline)

    def render(kind: str) -> str:
        if kind == "html":
            from diagnose.reports.html.page import render_comparison_html

            return render_comparison_html(baseline[-1], candidate[-1], gate)
        if kind == "json":
            return render_comparison_json(baseline[-1], candidate[-1], gate)
        return RENDERERS[kind](candidate[-1], gate)

    status = outputs.write(render)
    outputs.show(lambda terminal: comparison.print_comparison(baseline, candidate, gate, terminal))
    publish_to_github(candidate[-1], gate)
    return status or GATE_STATUS[gate.result]
