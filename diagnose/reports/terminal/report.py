"""The report on a terminal. Its first screen answers the question."""

import io
from itertools import pairwise
from typing import TextIO

from msgspec import Struct
from rich.console import Console, ConsoleOptions, RenderResult

from diagnose.analyzers.diagnosis import Diagnosis, Finding
from diagnose.gate.result import Gate
from diagnose.reports import text
from diagnose.reports.terminal.building_lines import add_building_lines
from diagnose.reports.terminal.findings import add_finding
from diagnose.reports.terminal.hot_lines import add_hot_lines
from diagnose.reports.terminal.ledger import add_ledger
from diagnose.reports.terminal.lines import CODE_INDENT, Lines, console_for
from diagnose.reports.terminal.programs import add_programs
from diagnose.reports.terminal.stages import add_stages

_VERDICTS = {"healthy": ("✔ Healthy", "bold green"), "inconclusive": ("? Inconclusive", "bold yellow")}
_GATE_MARKS = {"passed": ("✔", "bold green"), "failed": ("✖", "bold red"), "undecided": ("?", "bold yellow")}


def print_report(diagnosis: Diagnosis, stream: TextIO, *, gate: Gate | None = None) -> None:
    console_for(stream).print(Report(diagnosis, gate))


def print_finding(diagnosis: Diagnosis, finding: Finding, stream: TextIO) -> None:
    out = Lines.on(stream)
    add_finding(out, diagnosis, finding)
    out.print()


def render_text(diagnosis: Diagnosis) -> str:
    """Without colour, whatever the environment asks for."""
    written = io.StringIO()
    Console(file=written, force_jupyter=False, color_system=None).print(Report(diagnosis))
    return written.getvalue()


class Report(Struct, frozen=True):
    diagnosis: Diagnosis
    gate: Gate | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        out, diagnosis = Lines(console, options.max_width, options.encoding), self.diagnosis
        _add_header(out, diagnosis)
        _add_verdict(out, diagnosis)
        for finding in diagnosis.alarms[:1]:
            add_finding(out, diagnosis, finding)
        add_stages(out, diagnosis)  # It names the other alarms, for which the first screen has no room.
        for above, finding in pairwise(diagnosis.alarms):
            add_finding(out, diagnosis, finding, above)
        add_ledger(out, diagnosis)
        add_hot_lines(out, diagnosis)
        add_building_lines(out, diagnosis)
        add_programs(out, diagnosis)
        for finding in diagnosis.notes:
            add_finding(out, diagnosis, finding)
        _add_scaling(out, diagnosis)
        _add_limits(out, diagnosis)
        if self.gate:
            add_gate(out, self.gate)
        yield from out.lines


def _add_header(out: Lines, diagnosis: Diagnosis) -> None:
    name = out.cell(text.job_name(diagnosis.run), out.width, "bold")
    name.rstrip()
    out.flow([name, *map(out.text, text.job_facts(diagnosis))], "  ·  ")
    if sentence := text.ending(diagnosis.run):
        out.add(out.text(sentence, "yellow"))


def _add_verdict(out: Lines, diagnosis: Diagnosis) -> None:
    if diagnosis.verdict in _VERDICTS:
        out.gap()
        out.add(out.text(*_VERDICTS[diagnosis.verdict]))
        if diagnosis.summary:
            out.add(out.prose(diagnosis.summary), indent=2)


def _add_scaling(out: Lines, diagnosis: Diagnosis) -> None:
    out.gap()
    if diagnosis.what_if:
        points = text.what_if_points(diagnosis)
        items = [out.text("What if:", "bold"), *(out.text(f"{point},") for point in points[:-1]), out.text(points[-1])]
        if diagnosis.replay_error is not None:
            items.append(out.text(f"({text.replay_error(diagnosis.replay_error)})", "dim"))
        out.flow(items, " ")
    if diagnosis.sizing:
        out.add(out.text("Size: ", "bold"), out.prose(text.sizing_advice(diagnosis.sizing)))
        for call in diagnosis.sizing.arguments:
            out.code(call, indent=CODE_INDENT)


def _add_limits(out: Lines, diagnosis: Diagnosis) -> None:
    out.gap()
    for spot in diagnosis.blind_spots:
        out.add(out.text("Not seen: ", "bold"), out.prose(spot), hang=2)
    if diagnosis.own_cost is not None:
        out.add(out.text(text.own_cost(diagnosis.own_cost), "dim"))
    if not out.lines[-1]:
        out.lines.pop()


def add_gate(out: Lines, gate: Gate) -> None:
    out.gap()
    mark, style = _GATE_MARKS[gate.result]
    out.add(out.text(f"{mark} {text.GATE_WORDS[gate.result]}", style))
    for reason in gate.reasons:
        out.add(out.prose(reason), indent=2)
