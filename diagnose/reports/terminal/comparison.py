"""Two versions of a job side by side."""

from collections.abc import Sequence
from typing import TextIO

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.result import Change, Gate
from diagnose.reports import text
from diagnose.reports.terminal.findings import add_finding
from diagnose.reports.terminal.lines import Lines
from diagnose.reports.terminal.report import add_gate

_FIGURE_WIDTH = 10  # The longest figure and a space.
_LABEL_WIDTH = 11  # The longer label and a space.
_NARROWEST_NAME = 8  # Less would not tell the rows apart.


def print_comparison(baseline: Sequence[Diagnosis], candidate: Sequence[Diagnosis], gate: Gate, stream: TextIO) -> None:
    out = Lines.on(stream)
    for label, runs in (("Baseline:", baseline), ("Candidate:", candidate)):
        facts = [text.job_name(runs[-1].run), words.counted(len(runs), "run"), runs[-1].verdict]
        out.add(out.text(f"{label:<{_LABEL_WIDTH}}", "bold"), out.text("  ·  ".join(facts)), hang=_LABEL_WIDTH)
    out.gap()
    _add_table(out, gate.changes)
    add_gate(out, gate)
    _add_missing_probes(out, baseline[-1], candidate[-1])
    blamed = {check.name for check in gate.checks if check.result == "failed"}
    for finding in candidate[-1].alarms:
        if f"finding {finding.id}" in blamed:
            add_finding(out, candidate[-1], finding)
    out.print()


def _add_table(out: Lines, changes: list[Change]) -> None:
    rows = text.change_table(changes)
    width = max(min(max(len(row[0]) for row in rows), out.width - 3 * _FIGURE_WIDTH), _NARROWEST_NAME)
    for name, *figures in rows:
        columns = "".join(figure.rjust(_FIGURE_WIDTH) for figure in figures)
        out.add(out.cell(name, width), out.text(columns, "" if name else "dim"))


def _add_missing_probes(out: Lines, baseline: Diagnosis, candidate: Diagnosis) -> None:
    """A side without its probe cannot be compared, and no other report is printed that would say why."""
    for side, diagnosis in (("baseline", baseline), ("candidate", candidate)):
        for gap in diagnosis.run.gaps:
            if gap.kind == "unprobed-process":
                out.add(out.text(f"Not seen in the {side}: {gap.text}"), hang=2)
