"""A report that fits a pull request's comment: the answer first, the rest folded."""

from collections.abc import Iterator

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, Finding
from diagnose.gate.result import Gate
from diagnose.recording.model import STATES
from diagnose.reports import building_rows, line_rows, text
from diagnose.reports.ci import markup
from diagnose.reports.stage_rows import StageRow, stage_rows

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_MARKS = {"passed": "✅", "failed": "❌", "undecided": "❔", "healthy": "✅", "inconclusive": "❔"}
_SEVERITY_MARKS = {"critical": "🔴", "warning": "🟠", "note": "🔹"}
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
        heading = f"{_SEVERITY_MARKS[alarms[0].severity]} {markup.prose(alarms[0].title)}"
    else:
        heading = f"{_MARKS.get(diagnosis.verdict, '')} {diagnosis.verdict.capitalize()}"
    yield f"### {heading}: {markup.code(text.job_name(diagnosis.run)[:_LONGEST_NAME])}"
    yield " · ".join(text.job_facts(diagnosis))
    if sentence := text.ending(diagnosis.run):
        yield markup.prose(sentence)
    if gate:
        yield markup.bullets(gate.reasons)
    if gate and gate.changes:
        yield markup.table(text.change_table(gate.changes))
    if diagnosis.summary and not gate:
        yield markup.prose(diagnosis.summary)
    yield from (_finding(diagnosis, finding) for finding in alarms)
    if stages := stage_rows(diagnosis):
        yield markup.table([("stage", "wall", "efficient", ""), *map(_stage, stages)])
    if details := "\n\n".join(_details(diagnosis)):
        yield f"<details><summary>Where the time went</summary>\n\n{details}\n\n</details>"


def _finding(diagnosis: Diagnosis, finding: Finding) -> str:
    saving = text.saving(diagnosis, finding)
    title = f"{_SEVERITY_MARKS[finding.severity]} **{markup.prose(finding.title)}** ({markup.code(finding.id)})"
    blocks = [f"{title}: {saving}" if saving else title, markup.paragraph(" ".join(finding.evidence))]
    if finding.place:
        cited = text.cited_line(diagnosis.run, finding.place)
        blocks.append(markup.fenced([f"# {text.place_name(diagnosis.run, finding.place)}", *filter(None, [cited])]))
    fix, code = text.advice_parts(finding)
    if fix:
        blocks.append(f"**Fix:** {markup.prose(fix)}")
    return "\n\n".join([*blocks, markup.fenced(code)] if code else blocks)


def _stage(row: StageRow) -> tuple[str, ...]:
    code = row.code[:_LONGEST_CODE].replace("`", "'")
    remark = f"{_SEVERITY_MARKS[row.alarm.severity]} {row.alarm.id}" if row.alarm else row.remark
    return f"{row.where} `{code}`" if code else row.where, row.wall, row.efficiency, remark


def _hot_line(row: line_rows.LineRow) -> tuple[str, ...]:
    code = "; ".join(row.code)[:_LONGEST_CODE].replace("`", "'")
    where = f"{row.where} `{code}`" if code else row.where
    return f"{row.stage} → {where}" if row.stage else where, row.seconds, row.facts, row.gain


def _building_line(row: building_rows.BuildingRow) -> tuple[str, ...]:
    code = row.code[:_LONGEST_CODE].replace("`", "'")
    return f"{row.where} `{code}`" if code else row.where, row.seconds, row.tasks, row.result, row.pieces


def _details(diagnosis: Diagnosis) -> Iterator[str]:
    rows = []
    for state in STATES:
        seconds, share = diagnosis.lane_time(state) or (0.0, 0.0)
        if share > words.ROUNDS_TO_ZERO:
            rows.append((f"{text.STATE_WORDS[state]} (`{state}`)", words.seconds(seconds), words.percent(share)))
    if rows:
        yield markup.table([("all workers" if diagnosis.workers else "the script", "time", "share"), *rows])
    if lines := line_rows.line_rows(diagnosis, most_stages=5, most_lines=2):
        yield markup.table([("line", "time", "what it does", "if it were faster"), *map(_hot_line, lines)])
    if caveat := line_rows.caveat(diagnosis, lines):
        yield markup.prose(caveat)
    if built := building_rows.building_rows(diagnosis, most=8):
        yield markup.table([building_rows.COLUMNS, *map(_building_line, built)])
    notes = [" ".join([f"Note: {f.title}.", *f.evidence[:1]]) for f in diagnosis.notes]
    if remarks := [*notes, *(f"Not seen: {spot}" for spot in diagnosis.blind_spots)]:
        yield markup.bullets(remarks)
