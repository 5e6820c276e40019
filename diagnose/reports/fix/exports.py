"""The outcome of `diagnose fix` as JSON, and as Markdown for a pull request."""

import json
from collections.abc import Iterator

from diagnose.fixes.outcome import Attempt, Outcome
from diagnose.reports import text
from diagnose.reports.ci import markup
from diagnose.reports.exports.json_report import render_json
from diagnose.reports.fix import wording


def render_fix_json(outcome: Outcome) -> str:
    """The report on the unchanged job, as other commands write it, with `fix` added."""
    before_s, after_s = outcome.times_s or (None, None)
    report = json.loads(render_json(outcome.original, None)) if outcome.original else _without_diagnosis(outcome)
    report["fix"] = {
        "before_s": before_s,
        "after_s": after_s,
        "patch": outcome.patch_file,
        "applied": outcome.applied,
        "compared": outcome.compared or None,
        "runs": outcome.runs,
        "stopped": outcome.stop,
        "stop_reason": outcome.stop_reason or None,
        "edits": [_edit(outcome, attempt) for attempt in outcome.attempts],
    }
    return json.dumps(report, indent=2)


def render_fix_markdown(outcome: Outcome) -> str:
    return "\n\n".join(_blocks(outcome)) + "\n"


def _without_diagnosis(outcome: Outcome) -> dict[str, object]:
    job = {"command": outcome.command, "exit_code": outcome.exit_code}
    return {"schema": 1, "job": job, "verdict": "inconclusive", "findings": []}


def _edit(outcome: Outcome, attempt: Attempt) -> dict[str, object]:
    return {
        "finding": attempt.finding,
        "location": {"file": wording.file_name(outcome, attempt), "line": attempt.edit.line},
        "summary": attempt.edit.summary,
        "result": attempt.verdict,
        "reason": attempt.reason or None,
        "before_s": attempt.before_s,
        "after_s": attempt.after_s,
    }


def _blocks(outcome: Outcome) -> Iterator[str]:
    yield f"### {'✅ ' * bool(outcome.kept)}{wording.headline(outcome)}: {markup.code(outcome.command[1])}"
    if outcome.attempts:
        yield markup.bullets([_story(outcome, attempt) for attempt in outcome.attempts])
    if outcome.patch:
        yield markup.fenced(outcome.patch.decode(errors="replace").splitlines(), "diff")
    if remarks := wording.remarks(outcome):
        yield markup.prose(remarks[0])
    if remarks[1:]:
        yield markup.fenced(remarks[1:], "text")
    for finding in wording.advice_left(outcome):
        advice, code = text.advice_parts(finding)
        yield f"**{markup.prose(finding.title)}.** {markup.prose(advice)}"
        if code:
            yield markup.fenced(code)
    yield markup.prose(wording.effort(outcome))


def _story(outcome: Outcome, attempt: Attempt) -> str:
    edit = f"`{wording.place(outcome, attempt)}` {attempt.edit.summary}"
    return edit if attempt.verdict == "kept" else f"Not kept: {edit}: {attempt.reason}"
