"""A command's gate: set up before the job starts, decided after it."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.cli import config
from diagnose.cli.baseline import load_baseline, save_baseline
from diagnose.cli.messages import complain, say
from diagnose.collectors.system.switches import is_disabled
from diagnose.errors import DiagnoseError
from diagnose.gate.result import Gate
from diagnose.gate.rules import ANY, Rules
from diagnose.recording import atomic
from diagnose.recording.model import Recording


@dataclass
class Gating:
    rules: Rules
    baseline: Recording | None = None
    save_to: Path | None = None
    files: tuple[Path | None, ...] = ()
    """What it reads and writes, which no other output may replace."""

    def decide(self, runs: Sequence[Diagnosis]) -> Gate | None:
        from diagnose.analyzers.analyze import analyze
        from diagnose.gate.judge import judge

        if self.baseline is None and not self.rules.needs_no_baseline:
            return None
        return judge(runs, self.rules, [analyze(run) for run in self.baseline.runs] if self.baseline else [])

    def conclude(self, runs: Sequence[Diagnosis], gate: Gate | None) -> int:
        """Returns an exit status for the baseline that was to be saved."""
        if gate:
            tell_github(runs[-1], gate)
        if self.save_to is None:
            return 0
        if gate and gate.result == "failed":
            say(f"The baseline {shlex.quote(str(self.save_to))} was not saved, since the gate failed.")
            return 0
        try:
            say(save_baseline([diagnosis.run for diagnosis in runs], self.save_to))
        except Exception as error:
            return complain(error)
        return 0


def settings_for(flags: Mapping[str, Any]) -> config.Settings:
    if flags.get("config"):
        filed = config.from_file(Path(flags["config"]))
    else:
        filed = {} if flags.get("no_config") else config.from_project(Path())
    if flags.get("save_baseline"):
        # The project's baseline is the one to be made, or to be replaced on purpose.
        filed.pop("baseline", None)
    return config.merged(filed, config.from_flags(flags))


def gating_for(flags: Mapping[str, Any], keep: Sequence[Path | None] = (), *, needed: bool = False) -> Gating | None:
    """`flags` are the command's parameters. A gate that is `needed` fails on any finding unless it has other rules."""
    settings = settings_for(flags)
    source = Path(settings.pop("baseline")) if "baseline" in settings else None
    target = Path(flags["save_baseline"]) if flags.get("save_baseline") else None
    if flags.get("max_slowdown") and not source:
        raise DiagnoseError("--max-slowdown needs something to compare with. Add --baseline RECORDING.")
    if not (source or target or Rules(**settings).needs_no_baseline):
        if not needed:
            return None
        if "fail_on" in settings:
            raise DiagnoseError("With fail-on set to none, no rule is left to check. Give one, such as --max-wall 90s.")
        settings["fail_on"] = (ANY,)
    if target:
        _check_target(target, keep)
    if source and flags.get("output") and os.path.realpath(flags["output"]) == os.path.realpath(source):
        raise DiagnoseError(f"-o {flags['output']} would overwrite the baseline. To update it, use --save-baseline.")
    files = (source, target, Path(flags["config"]) if flags.get("config") else None)
    return Gating(Rules(**settings), load_baseline(source) if source else None, target, files)


def _check_target(target: Path, keep: Sequence[Path | None]) -> None:
    if str(target) == "-":
        raise DiagnoseError("A baseline cannot go to standard output. Give --save-baseline the name of a file.")
    if target.suffix == ".py" or os.path.realpath(target) in {os.path.realpath(path) for path in keep if path}:
        raise DiagnoseError(f"--save-baseline {target} would overwrite another file. Name one like baseline.diagnose.")
    atomic.check_writable(target)


def tell_github(diagnosis: Diagnosis, gate: Gate) -> None:
    """The step's summary and annotations. Nobody asked for them, so they never change the status."""
    if is_disabled("github"):
        return
    if os.environ.get("GITHUB_ACTIONS") == "true" and sys.stderr is not None:
        from diagnose.reports.ci.github import annotations

        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(annotations(diagnosis, gate, os.environ.get("GITHUB_WORKSPACE", "")))
            sys.stderr.flush()
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        from diagnose.reports.ci.markdown import render_markdown

        try:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{render_markdown(diagnosis, gate)}\n")
        except OSError as error:
            say(f"Could not add to the step summary {summary}: {error.strerror}.")
