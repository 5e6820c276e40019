"""The step that all judging commands share: diagnose a recording, print it, write each file that was asked for."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.collectors.system.switches import is_debugging
from diagnose.errors import DiagnoseError, NotDeliveredError
from diagnose.recording.storage import atomic
from diagnose.workflows.messages import report_error

if TYPE_CHECKING:
    from diagnose.analyzers.diagnosis import Diagnosis
    from diagnose.gate.result import Gate
    from diagnose.recording.model import Recording, Run
    from diagnose.workflows.gating.config import Flags
    from diagnose.workflows.gating.steps import Gating

FORMATS = ("json", "html", "markdown", "junit", "trace", "speedscope")
STANDARD_OUTPUT = "-"


class Outputs:
    """The files and the gate that a command was asked for. Making it checks that the files can be written."""

    def __init__(
        self, flags: Flags, keep: Iterable[Path | None], gating: Gating | None = None, *, job_owns_stdout: bool = False
    ) -> None:
        """`keep` names files that no output may replace: the script, the recording."""
        self.files: dict[str, str] = {kind: flags[kind] for kind in FORMATS if flags.get(kind) is not None}
        self.gating = gating
        self.unwritten: list[str] = []
        """The formats whose file could not be written."""
        self._job_owns_stdout = job_owns_stdout
        if gating:
            keep = [*keep, *gating.files]
        taken = {os.path.realpath(path) for path in keep if path is not None}
        for kind, target in self.files.items():
            self._check(kind, target, taken)

    @property
    def terminal(self) -> TextIO:
        """Where the report for people goes."""
        return sys.stderr if self._job_owns_stdout or STANDARD_OUTPUT in self.files.values() else sys.stdout

    def deliver(self, recording: Recording) -> int:
        """Report on the last run of `recording`. Returns the exit status for the files and the gate."""
        if self.gating is None:
            return self._report(diagnose(recording.runs[-1]), None)
        runs = [diagnose(run) for run in recording.runs]
        gate = self.gating.decide(runs)
        files_status = self._report(runs[-1], gate)
        gate_status = self.gating.conclude(runs, gate)
        return files_status or gate_status

    def write(self, render: Callable[[str], str]) -> int:
        """Write `render(format)` to each file; one that fails does not stop the others."""
        status = 0
        for kind, target in self.files.items():
            try:
                _write(target, render(kind))
            except NotDeliveredError as error:
                self.unwritten.append(kind)
                status = report_error(error)
            except Exception as error:
                status = report_error(error)
        return status

    def show(self, print_to: Callable[[TextIO], None]) -> None:
        if self.terminal is not None:
            # The reader may be gone: a closed terminal, or `| head`, at which rich exits.
            with contextlib.suppress(OSError, SystemExit):
                print_to(self.terminal)
                self.terminal.flush()

    def _report(self, diagnosis: Diagnosis, gate: Gate | None) -> int:
        from diagnose.reports.terminal.report import print_report
        from diagnose.workflows.fix_hint import print_hint

        status = self.write(lambda kind: _render(kind, diagnosis, gate))
        self.show(lambda terminal: print_report(diagnosis, terminal, gate=gate))
        if gate is None:
            self.show(lambda terminal: print_hint(diagnosis, terminal))
        return status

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


def diagnose(run: Run) -> Diagnosis:
    return load_analyzers()(run)


def load_analyzers() -> Callable[[Run], Diagnosis]:
    import_numpy()
    from diagnose.analyzers.analyze import analyze

    return partial(analyze, is_strict=is_debugging())


def _render(kind: str, diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.workflows.formats import RENDERERS

    return RENDERERS[kind](diagnosis, gate)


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
