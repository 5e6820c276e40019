"""The catalogue of findings, for a terminal and as the manual's page."""

from typing import TextIO

from diagnose.analyzers.engines import all_profiles
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.findings.entry import Entry
from diagnose.reports.terminal.lines import CODE_STYLE, Lines


def print_explanation(entry: Entry | None, stream: TextIO) -> None:
    """Without an entry, the list of all."""
    out = Lines.on(stream)
    if entry is None:
        width = max(map(len, CATALOGUE)) + 2
        for each in CATALOGUE.values():
            out.add(out.text(each.id.ljust(width), CODE_STYLE), out.prose(each.gist), hang=width)
        out.gap()
        out.add(out.prose("For more on one: `diagnose explain starvation`"))
    else:
        out.add(out.text(f"{entry.id}: {entry.gist}", "bold"))
        for heading, paragraphs in _sections(entry).items():
            out.gap()
            out.add(out.text(heading, "bold"))
            for paragraph in paragraphs:
                out.add(out.prose(paragraph), indent=2)
    out.print()


def _usual_fixes(entry: Entry) -> list[tuple[str, str]]:
    by_engine = [(profile.heading or profile.name, profile.usual_fixes.get(entry.id, "")) for profile in all_profiles()]
    return [(heading, fix) for heading, fix in [("Any job", entry.fix), *by_engine] if fix]


def _sections(entry: Entry) -> dict[str, list[str]]:
    return {
        "What it means": [entry.meaning],
        "How it is recognised": [entry.recognised],
        "Usual fixes": [f"- {engine}: {fix}" for engine, fix in _usual_fixes(entry)],
        "Try it, in a checkout of diagnose": [f"`diagnose run {entry.example}`, then again with `fixed` at the end."],
    }


def manual_page() -> str:
    lines = [
        "<!-- Made by scripts/findings_page.py from diagnose/analyzers/findings/ and engines/. -->",
        "# Findings",
        "",
        "`diagnose explain FINDING` prints the same text. Each example shows the fault, and with the argument `fixed` "
        "the fix. [How it works](how-it-works.md) says when a finding is a warning and when a note.",
        "",
        "| finding | what it says |",
        "|---|---|",
        *(f"| [`{entry.id}`](#{entry.id}) | {entry.gist} |" for entry in CATALOGUE.values()),
    ]
    for entry in CATALOGUE.values():
        lines += ["", f"## {entry.id}", "", entry.meaning, "", f"**Recognised by:** {entry.recognised}", ""]
        lines += [f"- **{engine}:** {fix}" for engine, fix in _usual_fixes(entry)]
        lines += ["", f"Example: [{entry.example}](../{entry.example})"]
    return "\n".join(lines) + "\n"
