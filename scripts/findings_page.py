"""Writes docs/findings.md from the catalogue that `diagnose explain` prints."""

from pathlib import Path

from diagnose.reports.terminal.explanations import manual_page

(Path(__file__).parent.parent / "docs" / "findings.md").write_text(manual_page(), encoding="utf-8")
