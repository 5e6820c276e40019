"""The step that all judging commands share: diagnose a recording, print it, write each file that was asked for.

A new format is an entry in `RENDERERS`, an option in options.py, and an argument to `Outputs` in each command.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from diagnose.cli.messages import complain
from diagnose.errors import GATE_FAILED, GATE_UNDECIDED, DiagnoseError, NotDeliveredError
from diagnose.recording import atomic

if TYPE_CHECKING:
    from diagnose.analyzers.diagnosis import Diagnosis
    from diagnose.cli.gating import Gating
    from diagnose.gate.result import Gate
    from diagnose.recording.model import Recording

STANDARD_OUTPUT = "-"
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
GATE_STATUS = {"passed": 0, "failed": GATE_FAILED, "undecided": GATE_UNDECIDED}


def _json(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.exports.json_report import render_json

    return render_json(diagnosis, gate)


def _html(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.html.page import render_html

    return render_html(diagnosis, gate)


def _markdown(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.ci.markdown import render_markdown

    return render_markdown(diagnosis, gate)


def _junit(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.ci.junit import render_junit

    return render_junit(diagnosis, gate)


def _trace(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.exports.trace import render_trace

    return render_trace(diagnosis)


def _speedscope(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.exports.speedscope import render_speedscope

    return render_speedscope(diagnosis)


RENDERERS: dict[str, Callable[[Diagnosis, Gate | None], str]] = {
    "json": _json,
    "html": _html,
    "markdown": _markdown,
    "junit": _junit,
    "trace": _trace,
    "speedscope": _speedscope,
}


class Outputs:
    """The files that a command was asked for, by format. Making it checks that they can be written."""

    def __init__(self, *, job_owns_stdout: bool = False, keep: Iterable[Path | None] = (), **files: str | None) -> None:
        """`keep` names files that no output may replace: the script, the recording."""
        self.files = {kind: target for kind, target in files.items() if target is not None}
        self.unwritten: list[str] = []
        """The formats whose file could not be written."""
        self._job_owns_stdout = job_owns_stdout
        taken = {os.path.realpath(path) for path in keep if path is not None}
        for kind, target in self.files.items():
            self._check(kind, target, taken)

    @property
    def terminal(self) -> TextIO:
        """Where the report for people goes."""
        return sys.stderr if self._job_owns_stdout or STANDARD_OUTPUT in self.files.values() else sys.stdout

    def deliver(self, recording: Recording, gating: Gating | None = None) -> int:
        """Report on the last run of `recording`. Returns the exit status for the files and the gate."""
        diagnosis = diagnose(recording)
        runs = [*(diagnose(recording, at) for at in range(len(recording.runs) - 1) if gating), diagnosis]
        gate = gating.decide(runs) if gating else None
        status = self.write(lambda kind: RENDERERS[kind](diagnosis, gate))
        self._print(diagnosis, gate)
        concluded = gating.conclude(runs, gate) if gating else 0
        return status or concluded or (GATE_STATUS[gate.result] if gate else 0)

    def write(self, render: Callable[[str], str]) -> int:
        """Write `render(format)` to each file; one that fails does not stop the others."""
        status = 0
        for kind, target in self.files.items():
            try:
                _write(target, render(kind))
            except NotDeliveredError as error:
                self.unwritten.append(kind)
                status = complain(error)
            except Exception as error:
                status = complain(error)
        return status

    def _print(self, diagnosis: Diagnosis, gate: Gate | None) -> None:
        from diagnose.reports.terminal.report import print_report

        if self.terminal is not None:
            # The reader may be gone: a closed terminal, or `| head`, at which rich exits.
            with contextlib.suppress(OSError, SystemExit):
                print_report(diagnosis, self.terminal, gate=gate)
                self.terminal.flush()

    def _check(self, kind: str, target: str, taken: set[str]) -> None:
        if target == STANDARD_OUTPUT:
            if self._job_owns_stdout:
                raise DiagnoseError(f"--{kind} cannot go to standard output, which is the job's. Name a file.")
            place = target
        else:
            if not target or target.endswith(os.sep):
                raise DiagnoseError(f"--{kind} needs the name of a file, not '{target}'.")
            atomic.check_writable(Path(target))
            if atomic.is_stream(Path(target)):
                return
            place = os.path.realpath(target)
        if place in taken:
            raise DiagnoseError(f"--{kind} {target} would overwrite another file of this command. Choose another name.")
        taken.add(place)


def diagnose(recording: Recording, position: int = -1) -> Diagnosis:
    # Our arrays are small: a BLAS thread for each core would only slow the import. The next job must not inherit this.
    before = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = "1"
    try:
        from diagnose.analyzers.analyze import analyze
    finally:
        if before is None:
            del os.environ[_BLAS_THREADS]
        else:
            os.environ[_BLAS_THREADS] = before
    return analyze(recording.runs[position])


def _write(target: str, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    content += b"" if content.endswith(b"\n") else b"\n"
    if target != STANDARD_OUTPUT:
        atomic.write_bytes(Path(target), content)
        return
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    except BrokenPipeError:
        pass
    except OSError as error:
        raise atomic.refused("to standard output", error) from None
