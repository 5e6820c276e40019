"""A report that fits a pull request's comment: the answer first, the rest folded."""

import re
from collections.abc import Iterator, Sequence

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, Finding
from diagnose.gate.result import Gate
from diagnose.recording.model import STATES
from diagnose.reports import text
from diagnose.reports.stage_rows import StageRow, stage_rows

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_MARKS = {"passed": "✅", "failed": "❌", "undecided": "❔", "healthy": "✅", "inconclusive": "❔"}
_SEVERITY_MARKS = {"critical": "🔴", "warning": "🟠", "note": "🔹"}
_SYNTAX = re.compile(r"[\\`*_\[\]|~$#!]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Whatever the escaping, GitHub would notify the user of this name, link to this issue, or load this address.
_LIVE_WORD = re.compile(r"((?<!\S)\S*?(?:@\w|#\d|://|www\.)\S*)")
_LONGEST_NAME = 200  # A command with inline code would fill the heading.
_LONGEST_CODE = 60  # More would crowd the figures out of a table.


def render_markdown(diagnosis: Diagnosis, gate: Gate | None = None) -> str:
    blocks, room = [], MAX_CHARACTERS
    for block in _blocks(diagnosis, gate):
        if len(block) < room:
            blocks.append(block)
            room -= len(block) + 2
    return "\n\n".join(blocks) + "\n"


def _blocks(diagnosis: Diagnosis, gate: Gate | None) -> Iterator[str]:
    alarms = diagnosis.alarms
    if gate:
        heading = f"{_MARKS[gate.result]} {text.GATE_WORDS[gate.result]}"
    elif alarms:
        heading = f"{_SEVERITY_MARKS[alarms[0].severity]} {_prose(alarms[0].title)}"
    else:
        heading = f"{_MARKS.get(diagnosis.verdict, '')} {diagnosis.verdict.capitalize()}"
    yield f"### {heading}: {_code(text.job_name(diagnosis.run)[:_LONGEST_NAME])}"
    yield " · ".join(text.job_facts(diagnosis))
    if sentence := text.ending(diagnosis.run):
        yield _prose(sentence)
    if gate:
        yield _list(gate.reasons)
    if gate and gate.changes:
        yield _table(text.change_table(gate.changes))
    if diagnosis.summary and not gate:
        yield _prose(diagnosis.summary)
    yield from (_finding(diagnosis, finding) for finding in alarms)
    if stages := stage_rows(diagnosis):
        yield _table([("stage", "wall", "efficient", ""), *map(_stage, stages)])
    if details := "\n\n".join(_details(diagnosis)):
        yield f"<details><summary>Where the time went</summary>\n\n{details}\n\n</details>"


def _finding(diagnosis: Diagnosis, finding: Finding) -> str:
    saving = text.saving(diagnosis, finding)
    title = f"{_SEVERITY_MARKS[finding.severity]} **{_prose(finding.title)}** ({_code(finding.id)})"
    blocks = [f"{title}: {saving}" if saving else title, _paragraph(" ".join(finding.evidence))]
    if finding.place:
        cited = text.cited_line(diagnosis.run, finding.place)
        blocks.append(_fenced([f"# {text.place_name(diagnosis.run, finding.place)}", *filter(None, [cited])]))
    fix, code = text.advice_parts(finding)
    if fix:
        blocks.append(f"**Fix:** {_prose(fix)}")
    return "\n\n".join([*blocks, _fenced(code)] if code else blocks)


def _stage(row: StageRow) -> tuple[str, ...]:
    code = row.code[:_LONGEST_CODE].replace("`", "'")
    remark = f"{_SEVERITY_MARKS[row.alarm.severity]} {row.alarm.id}" if row.alarm else row.remark
    return f"{row.where} `{code}`" if code else row.where, row.wall, row.efficiency, remark


def _details(diagnosis: Diagnosis) -> Iterator[str]:
    rows = []
    for state in STATES:
        seconds, share = diagnosis.lane_time(state) or (0.0, 0.0)
        if share > words.ROUNDS_TO_ZERO:
            rows.append((f"{text.STATE_WORDS[state]} (`{state}`)", words.seconds(seconds), words.percent(share)))
    if rows:
        yield _table([("all workers" if diagnosis.workers else "the script", "time", "share"), *rows])
    notes = [" ".join([f"Note: {f.title}.", *f.evidence[:1]]) for f in diagnosis.notes]
    if remarks := [*notes, *(f"Not seen: {spot}" for spot in diagnosis.blind_spots)]:
        yield _list(remarks)


def _list(sentences: list[str]) -> str:
    return "\n".join(f"- {_paragraph(sentence)}" for sentence in sentences)


def _table(rows: Sequence[Sequence[str]]) -> str:
    # In a table a bar ends the cell even inside code.
    head, *body = ("| " + " | ".join(_prose(cell.replace("|", "¦")) for cell in row) + " |" for row in rows)
    return "\n".join([head, "|:--" + "|--:" * (len(rows[0]) - 1) + "|", *body])


def _paragraph(sentence: str) -> str:
    """Its start opens no list, and is no quick action of GitLab's."""
    return re.sub(r"^(\d*)([-+/=]|(?<=\d)[.)](?= ))", r"\1\\\2", _prose(sentence).lstrip())


def _prose(sentence: str) -> str:
    pieces: list[tuple[str, bool]] = []
    for span, is_code in text.code_spans(text.plain(sentence)):
        parts = [(span, True)] if is_code else [(p, n % 2 == 1) for n, p in enumerate(_LIVE_WORD.split(span)) if p]
        for part, is_literal in parts:
            # The backticks of two spans in a row would run together.
            joins = is_literal and pieces and pieces[-1][1]
            pieces.append((pieces.pop()[0] + part if joins else part, is_literal))
    return "".join(
        _code(p) if is_literal else _SYNTAX.sub(r"\\\g<0>", p).translate(_ENTITIES) for p, is_literal in pieces
    )


def _ticks(content: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", content))])


def _code(content: str) -> str:
    ticks, pad = _ticks(content, 1), " " * ("`" in content)
    return f"{ticks}{pad}{text.plain(content)}{pad}{ticks}"


def _fenced(lines: list[str]) -> str:
    content = "\n".join(map(text.plain, lines))
    return f"{_ticks(content, 3)}python\n{content}\n{_ticks(content, 3)}"
