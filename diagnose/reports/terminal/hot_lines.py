"""The user's hot lines on a terminal."""

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.reports import line_rows
from diagnose.reports.terminal.lines import CODE_STYLE, Lines

_SHORTEST_CODE = 30  # Cut to less, a line of code cannot be recognised.
_PLACE_COLUMN, _CODE_COLUMN = 9, 11  # Clear of the seconds.
_MOST_STAGES, _LINES_PER_STAGE = 4, 2
_MOST_EXPLAINED = 3  # Of one step's lines. Each takes two more rows.


def add_hot_lines(out: Lines, diagnosis: Diagnosis) -> None:
    rows = line_rows.line_rows(diagnosis, _MOST_STAGES, _LINES_PER_STAGE)
    if not rows:
        return
    out.gap()
    out.add(out.text(line_rows.HEADING, "bold"))
    stage = ""
    for number, row in enumerate(rows):
        if row.stage != stage:
            stage = row.stage
            out.add(out.text(f"in stage {stage}", "dim"))
        _add_line(out, row)
        if row.stage or number < _MOST_EXPLAINED:
            for sentence in filter(None, (row.facts, row.gain)):
                out.add(out.prose(sentence, "dim"), indent=min(_PLACE_COLUMN, out.width // 4))
    if caveat := line_rows.caveat(diagnosis, rows):
        out.add(out.prose(caveat, "dim"))


def _add_line(out: Lines, row: line_rows.LineRow) -> None:
    where = out.text(f"{row.seconds:>7}  {row.where}")
    code, room = "".join(row.code), out.width - where.cell_len - 2
    if len(row.code) < 2 and room >= min(len(code), _SHORTEST_CODE):
        out.add(where, out.text("  "), out.cell(code, room, CODE_STYLE))
        return
    out.add(where, hang=_PLACE_COLUMN)
    for line in row.code:
        out.add(out.cell(line, out.width - _CODE_COLUMN, CODE_STYLE), indent=_CODE_COLUMN)
