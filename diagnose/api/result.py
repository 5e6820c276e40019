"""A diagnosis as a Python object."""

import os
from typing import Any

from msgspec.structs import asdict

from diagnose.analyzers.diagnosis import Diagnosis as Analysis
from diagnose.collectors.system.switches import is_debugging
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.recording.storage import file
from diagnose.reports.exports.json_model import Report
from diagnose.reports.exports.json_report import json_report, render_json
from diagnose.reports.terminal import report as terminal


class Diagnosis(Report, frozen=True):
    """Has the fields of `--json` as attributes. `print` shows the report, and so does a notebook."""

    _analysis: Analysis

    def to_json(self) -> str:
        """What `--json` writes."""
        return render_json(self._analysis)

    def to_html(self) -> str:
        """What `--html` writes."""
        from diagnose.reports.html.page import render_html

        return render_html(self._analysis)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Keep the recording, for `load` and for the commands `report`, `check` and `compare`."""
        file.save(Recording([self._analysis.run], VERSION), os.fspath(path))

    def __repr__(self) -> str:
        return f"<Diagnosis {self.verdict}>"

    def __str__(self) -> str:
        return terminal.render_text(self._analysis).rstrip("\n")

    def __rich__(self) -> terminal.Report:
        return terminal.Report(self._analysis)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from diagnose.reports.html.page import render_notebook_html

        return render_notebook_html(self._analysis)


def load(path: str | os.PathLike[str]) -> Diagnosis:
    """The diagnosis of a recording; of its last run, if it holds several. Raises DiagnoseError if it is unreadable."""
    return diagnosis_of(file.load(os.fspath(path)).runs[-1])


def diagnosis_of(run: Run) -> Diagnosis:
    # Not before the block has run: this imports numpy, which fixes its thread count on import.
    from diagnose.analyzers.analyze import analyze

    analysis = analyze(run, is_strict=is_debugging())
    return Diagnosis(**asdict(json_report(analysis)), _analysis=analysis)
