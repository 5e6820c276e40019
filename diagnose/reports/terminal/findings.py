"""Findings on a terminal: what is wrong, the evidence, the line, the fix."""

import math

from diagnose.analyzers.diagnosis import Curve, Diagnosis, Finding, Severity
from diagnose.recording.model import Run
from diagnose.recording.place import Place
from diagnose.reports.terminal.lines import CODE_INDENT, CODE_STYLE, Lines
from diagnose.reports.text import advice_parts, cited_line, place_name, saving

MARKS: dict[Severity, tuple[str, str]] = {
    "critical": ("✖", "bold red"),
    "warning": ("▲", "bold yellow"),
    "note": ("•", "bold"),
}
_SPARKS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 30  # Leaves room on its line for the label and the figures.


def add_finding(out: Lines, diagnosis: Diagnosis, finding: Finding, above: Finding | None = None) -> None:
    mark, style = MARKS[finding.severity]
    is_note = not finding.is_alarm
    gain = saving(diagnosis, finding)
    title = f"{mark} {'Note: ' if is_note else ''}{finding.title}"
    out.gap()
    out.add(out.prose(title, style), out.text(f": {gain}" if gain else "", "bold"), hang=2)
    if finding.evidence:
        out.add(out.prose(" ".join(finding.evidence[:1] if is_note else finding.evidence)), indent=2)
    if not is_note:
        _add_chain(out, finding.chain)
        for curve in finding.curves:
            _add_curve(out, curve)
    if finding.place:
        _add_place(out, diagnosis.run, finding.place)
    _add_fix(out, finding, above)


def _add_place(out: Lines, run: Run, place: Place) -> None:
    name = out.text(place_name(run, place), "bold")
    code = out.text(cited_line(run, place) or "", CODE_STYLE)
    if name.cell_len + code.cell_len + CODE_INDENT <= out.width:
        out.add(name, out.text("    "), code, indent=2)
        return
    out.add(name, indent=2)
    if code:
        out.code(cited_line(run, place) or "", indent=CODE_INDENT)


def _add_fix(out: Lines, finding: Finding, above: Finding | None) -> None:
    prose, code = advice_parts(finding)
    if code and above and above.advice == finding.advice:
        prose, code = "The same as above.", []
    if prose:
        out.add(out.text("Fix: ", "bold green"), out.prose(prose), indent=2)
    for line in code:
        out.code(line, indent=CODE_INDENT)


def _add_chain(out: Lines, steps: list[str]) -> None:
    if steps:
        out.add(out.text("How one thing leads to the next:"), indent=2)
    for number, step in enumerate(steps, 1):
        out.add(out.text(f"{number}. ", "dim"), out.prose(step), indent=4, hang=3)


def _add_curve(out: Lines, curve: Curve) -> None:
    if not curve.values:
        return
    ends = f"{_figure(curve.values[0])} → {_figure(curve.values[-1])}"
    if curve.threshold is not None:
        ends += f" (threshold {_figure(curve.threshold)})"
    line = sparkline(curve, min(_SPARKLINE_WIDTH, out.width - 2))
    out.flow([out.prose(curve.label), out.text(line, "blue"), out.text(ends)], "  ", indent=2)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def sparkline(curve: Curve, width: int) -> str:
    """The scale includes the threshold, so that a curve far above it does not seem to arrive."""
    count = min(width, len(curve.values))
    picked = [curve.values[round(i * (len(curve.values) - 1) / max(1, count - 1))] for i in range(count)]
    heights = [_height(value, curve.log_scale) for value in picked]
    floor = None if curve.log_scale else 0.0
    known = [h for h in (*heights, floor, _height(curve.threshold, curve.log_scale)) if h is not None]
    low, high = min(known, default=0.0), max(known, default=0.0)
    span = high / 2 - low / 2  # Halved, since a diverging loop reaches the largest floats.

    def spark(height: float | None) -> str:
        if height is None:
            return " "
        share = (height / 2 - low / 2) / span if span else 0.5
        return _SPARKS[round(share * (len(_SPARKS) - 1))]

    return "".join(map(spark, heights))


def _height(value: float | None, log_scale: bool) -> float | None:
    if value is None or not math.isfinite(value) or (log_scale and value <= 0):
        return None
    return math.log10(value) if log_scale else value
