"""A gate's result on GitHub Actions."""

import contextlib
import os
import sys
from pathlib import Path

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.collectors.system.switches import is_disabled
from diagnose.gate.result import Gate
from diagnose.workflows.messages import say


def publish_to_github(diagnosis: Diagnosis, gate: Gate) -> None:
    """The step's summary and annotations. Nobody asked for them, so they never change the status."""
    if is_disabled("github"):
        return
    if os.environ.get("GITHUB_ACTIONS") == "true" and sys.stderr is not None:
        from diagnose.reports.ci.github import annotations

        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(annotations(diagnosis, gate, os.environ.get("GITHUB_WORKSPACE", "")))
            sys.stderr.flush()
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        from diagnose.reports.ci.markdown import render_markdown

        try:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{render_markdown(diagnosis, gate)}\n")
        except OSError as error:
            say(f"Could not add to the step summary {summary}: {error.strerror}.")
