"""The catalogue of findings, for a terminal and as the manual's page."""

from typing import TextIO

from diagnose.analyzers.findings.catalogue import CATALOGUE, Entry
from diagnose.reports.terminal.lines import console_for
from diagnose.reports.terminal.lines import CODE_STYLE, Lines


def print_explanation(entry: Entry | None, stream: TextIO) -> None:
    """Without an entry, the list of all."""
    console = console_for(stream)
    out = Lines(console, console.width, console.encoding)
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
    for line in out.lines:
        console.print(line, soft_wrap=True)


def _sections(entry: Entry) -> dict[str, list[str]]:
    return {
        "What it means": [entry.meaning],
        "How it is recognised": [entry.recognised],
        "Usual fixes": [f"- {engine}: {fix}" for engine, fix in entry.fixes.items()],
        "Try it, in a checkout of diagnose": [f"`diagnose run {entry.example}`, then again with `fixed` at the end."],
    }


def manual_page() -> str:
    lines = [
        "<!-- Made by scripts/findings_page.py from diagnose/analyzers/catalogue.py. -->",
        "# Findings",
        "",
        "`diagnose explain FINDING` prints the same text. Each example shows the fault, and with the argument `fixed` "
        "the mend. [How it works](how-it-works.md) says when a finding is a warning and when a note.",
        "",
        "| finding | what it says |",
        "|---|---|",
        *(f"| [`{entry.id}`](#{entry.id}) | {entry.gist} |" for entry in CATALOGUE.values()),
    ]
    for entry in CATALOGUE.values():
        lines += ["", f"## {entry.id}", "", entry.meaning, "", f"**Recognised by:** {entry.recognised}", ""]
        lines += [f"- **{engine}:** {fix}" for engine, fix in entry.fixes.items()]
        lines += ["", f"Example: [{entry.example}](../{entry.example})"]
    return "\n".join(lines) + "\n"
