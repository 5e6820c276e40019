"""A command's gate: set up before the job starts, decided after it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.collectors.system.switches import is_debugging
from diagnose.errors import GATE_FAILED, GATE_UNDECIDED, DiagnoseError
from diagnose.gate.result import Check, Gate
from diagnose.gate.rules import ANY, Rules
from diagnose.recording.model import Recording
from diagnose.recording.storage import atomic
from diagnose.workflows.gating import config
from diagnose.workflows.gating.baseline import load_baseline, save_baseline
from diagnose.workflows.gating.github import publish_to_github
from diagnose.workflows.messages import report_error, say

GATE_STATUS = {"passed": 0, "failed": GATE_FAILED, "undecided": GATE_UNDECIDED}


class Gating(Struct):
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
        try:
            return judge(runs, self.rules, [analyze(run) for run in self.baseline.runs] if self.baseline else [])
        except Exception as error:  # The job's own report must still come.
            if is_debugging():
                raise
            text = f"diagnose failed to judge the run ({type(error).__name__}: {error}). DIAGNOSE_DEBUG=1 shows where."
            return Gate("undecided", [text], [Check("gate", "undecided", text)])

    def conclude(self, runs: Sequence[Diagnosis], gate: Gate | None) -> int:
        """Publish the result and save the baseline. Returns the exit status for both."""
        if gate is None:
            return self._save(runs, gate)
        publish_to_github(runs[-1], gate)
        return self._save(runs, gate) or GATE_STATUS[gate.result]

    def _save(self, runs: Sequence[Diagnosis], gate: Gate | None) -> int:
        if self.save_to is None:
            return 0
        if gate and gate.result == "failed":
            say(f"The baseline {shlex.quote(str(self.save_to))} was not saved, since the gate failed.")
            return 0
        try:
            say(save_baseline([diagnosis.run for diagnosis in runs], self.save_to))
        except Exception as error:
            return report_error(error)
        return 0


def gating_for(
    flags: config.Flags, keep: Sequence[Path | None], output: Path | None = None, *, needed: bool = False
) -> Gating | None:
    """A gate that is `needed` fails on any finding unless it has other rules. No baseline may replace `keep`."""
    settings = config.for_command(flags)
    source = _path(settings.pop("baseline", None))
    target = _path(flags.get("save_baseline"))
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
    gating = Gating(Rules(**settings), save_to=target, files=(source, target, _path(flags.get("config"))))
    if source:
        if output and os.path.realpath(output) == os.path.realpath(source):
            raise DiagnoseError(f"-o {output} would overwrite the baseline. To update it, use --save-baseline.")
        gating.baseline = load_baseline(source)
    return gating


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None


def _check_target(target: Path, keep: Sequence[Path | None]) -> None:
    if str(target) == "-":
        raise DiagnoseError("A baseline cannot go to standard output. Give --save-baseline the name of a file.")
    if target.suffix == ".py" or os.path.realpath(target) in {os.path.realpath(path) for path in keep if path}:
        raise DiagnoseError(f"--save-baseline {target} would overwrite another file. Name one like baseline.diagnose.")
    atomic.check_writable(target)
