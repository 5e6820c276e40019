"""The sentences that the reports of `diagnose fix` share."""

import os

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Finding
from diagnose.fixes.outcome import Attempt, Outcome


def headline(outcome: Outcome) -> str:
    if outcome.times_s is None:
        return "No patch"
    before, after = outcome.times_s
    runs = min(len(attempt.after_s) for attempt in outcome.kept)
    same = "your check passes" if outcome.by_check else "same output"
    return f"{words.seconds(before)} → {words.seconds(after)} ({before / after:.1f}× faster, {runs} runs each), {same}"


def file_name(outcome: Outcome, attempt: Attempt) -> str:
    return os.path.relpath(attempt.edit.file, outcome.directory)


def place(outcome: Outcome, attempt: Attempt) -> str:
    return f"{file_name(outcome, attempt)}:{attempt.edit.line}"


def advice_left(outcome: Outcome) -> list[Finding]:
    """What is still wrong with the job, and no edit has fixed."""
    return outcome.diagnosis.alarms if outcome.diagnosis else []


def remarks(outcome: Outcome) -> list[str]:
    """Why the search ended, where that needs saying. Lines after the first are the job's own."""
    if outcome.stop:
        return outcome.stop_reason.split("\n")
    if advice_left(outcome):
        has_tried = len(outcome.attempts) > len(outcome.kept)
        lack = "No edit could be proved" if has_tried else "There is no safe edit"
        return [f"{lack} for what {'is left' if outcome.kept else 'slows the job'}. This is the advice:"]
    if outcome.kept or outcome.diagnosis is None:
        return []
    return [f"The job is {outcome.diagnosis.verdict}, so there is nothing to fix. {outcome.diagnosis.summary}".strip()]


def effort(outcome: Outcome) -> str:
    compared = f" Compared: {outcome.compared}." if outcome.compared else ""
    return f"{words.counted(outcome.runs, 'run')} in {words.seconds(outcome.wall_s)}.{compared}"
