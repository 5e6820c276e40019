"""Two versions of a job side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TextIO

from msgspec.structs import asdict

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Change, Diagnosis, Gate
from diagnose.reports import text
from diagnose.reports.json_report import dump, json_report
from diagnose.reports.terminal import add_gate, console_for
from diagnose.reports.terminal_findings import add_finding
from diagnose.reports.terminal_lines import Lines

HEADINGS = ("", "baseline", "now", "change")
_FIGURE_WIDTH = 10


def change_row(change: Change) -> tuple[str, str, str, str]:
    def spell(value: float) -> str:
        if change.unit == "seconds":
            return words.seconds(value if value >= 0.001 else 0.0)
        return words.size(value) if change.unit == "bytes" else f"{value:,.0f}"

    before, after = spell(change.before), spell(change.after)
    if before == after or before in ("0", "0 s", "0 bytes"):
        return change.name, before, after, ""
    ratio = change.after / change.before
    return change.name, before, after, f"×{ratio:,.0f}" if ratio >= 10 else f"{ratio - 1:+.0%}"


def print_comparison(baseline: Sequence[Diagnosis], candidate: Sequence[Diagnosis], gate: Gate, stream: TextIO) -> None:
    console = console_for(stream)
    out = Lines(console, console.width, console.encoding)
    for label, runs in (("Baseline:", baseline), ("Candidate:", candidate)):
        facts = [text.job_name(runs[-1].run), words.counted(len(runs), "run"), runs[-1].verdict]
        out.add(out.text(f"{label:<11}", "bold"), out.text("  ·  ".join(facts)), hang=11)
    out.gap()
    _add_table(out, gate.changes)
    add_gate(out, gate)
    _add_missing_probes(out, baseline[-1], candidate[-1])
    blamed = {check.name for check in gate.checks if check.result == "failed"}
    for finding in candidate[-1].findings:
        if finding.severity != "note" and f"finding {finding.id}" in blamed:
            add_finding(out, candidate[-1], finding)
    console.print(*out.lines, sep="\n")


def render_comparison_json(baseline: Diagnosis, candidate: Diagnosis, gate: Gate) -> str:
    """The candidate's report, with the baseline's inside it."""
    return dump({**asdict(json_report(candidate, gate)), "changes": gate.changes, "baseline": json_report(baseline)})


def _add_table(out: Lines, changes: list[Change]) -> None:
    rows = [HEADINGS, *map(change_row, changes)]
    width = max(min(max(len(row[0]) for row in rows), out.width - 3 * _FIGURE_WIDTH), 8)
    for name, *figures in rows:
        columns = "".join(figure.rjust(_FIGURE_WIDTH) for figure in figures)
        out.add(out.cell(name, width), out.text(columns, "" if name else "dim"))


def _add_missing_probes(out: Lines, baseline: Diagnosis, candidate: Diagnosis) -> None:
    """A side without its probe cannot be compared, and no other report is printed that would say why."""
    for side, diagnosis in (("baseline", baseline), ("candidate", candidate)):
        for gap in diagnosis.run.gaps:
            if gap.kind == "unprobed-process":
                out.add(out.text(f"Not seen in the {side}: {gap.text}"), hang=2)
