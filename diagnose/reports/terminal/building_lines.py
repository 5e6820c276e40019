"""The lines that built a graph's tasks, on a terminal."""

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.reports.building_rows import HEADING, building_rows
from diagnose.reports.terminal.lines import CODE_STYLE, Lines

_MOST_LINES = 5
_PLACE_COLUMN = 9  # Clear of the seconds.
_SHORTEST_CODE = 20  # Cut to less, a line of code cannot be recognised.


def add_building_lines(out: Lines, diagnosis: Diagnosis) -> None:
    rows = building_rows(diagnosis, _MOST_LINES)
    if not rows:
        return
    out.gap()
    out.add(out.text(HEADING, "bold"))
    for row in rows:
        where = out.text(f"{row.seconds:>7}  {row.where}  ")
        room = out.width - where.cell_len
        out.add(where, *([out.cell(row.code, room, CODE_STYLE)] if room >= _SHORTEST_CODE else []))
        facts = f"in {row.tasks} task{'' if row.tasks == '1' else 's'}"
        if row.result and row.is_one_piece:
            facts += f", makes {row.result} in one piece"
        elif row.result:
            facts += f", makes {row.result} as {row.pieces}"
        elif row.pieces and not row.is_one_piece:
            facts += f", makes {row.pieces}"
        out.add(out.prose(facts, "dim"), indent=min(_PLACE_COLUMN, out.width // 4))
