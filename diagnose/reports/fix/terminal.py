"""The outcome of `diagnose fix` on a terminal."""

from typing import TextIO

from diagnose.fixes.outcome import Outcome
from diagnose.reports.fix import wording
from diagnose.reports.terminal.findings import add_finding
from diagnose.reports.terminal.lines import CODE_INDENT, Lines
from diagnose.reports.text import plain


def print_outcome(outcome: Outcome, stream: TextIO) -> None:
    out = Lines.on(stream)
    _add_attempts(out, outcome)
    if remarks := wording.remarks(outcome):
        out.gap()
        out.add(out.prose(remarks[0]))
        for line in remarks[1:]:
            out.code(line, indent=CODE_INDENT)
    for finding in wording.advice_left(outcome):
        assert outcome.diagnosis is not None
        add_finding(out, outcome.diagnosis, finding)
    out.gap()
    out.add(out.text(wording.effort(outcome), "dim"))
    if outcome.applied:
        out.add(out.text("Applied to your source. ", "bold"), out.text(f"The patch is in {outcome.patch_file}"))
    out.print()
    if outcome.apply_command and not outcome.applied:
        print_command("Apply it:", outcome.apply_command, stream)


def print_command(lead: str, command: str, stream: TextIO) -> None:
    """On one line however long it is, so that it can be pasted."""
    line = plain(f"{lead} {command}")
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _add_attempts(out: Lines, outcome: Outcome) -> None:
    if outcome.kept:
        out.add(out.text(f"✔ {wording.headline(outcome)}", "bold green"), hang=2)
    else:
        out.add(out.text(wording.headline(outcome), "bold"))
    for attempt in outcome.kept:
        where = out.text(f"{wording.place(outcome, attempt)}  ", "bold")
        out.add(where, out.prose(attempt.edit.summary), indent=2, hang=2)
    for attempt in outcome.attempts:
        if attempt.verdict != "kept":
            story = f"{wording.place(outcome, attempt)}  {attempt.edit.summary}: {attempt.reason}"
            out.add(out.text("✖ not kept: ", "bold yellow"), out.prose(story), hang=2)
