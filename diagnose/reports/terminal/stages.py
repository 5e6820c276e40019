"""The stage table on a terminal."""

from rich.text import Text

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.reports.stage_rows import StageRow, stage_rows
from diagnose.reports.terminal.findings import MARKS
from diagnose.reports.terminal.lines import CODE_STYLE, Lines

_WALL_WIDTH, _EFFICIENCY_WIDTH = 9, 11  # The longest figure or heading, and two spaces.
_NARROWEST_NAME = 22  # A file, a line and the start of its code.
_REMARK_INDENT = 4


def add_stages(out: Lines, diagnosis: Diagnosis) -> None:
    rows = stage_rows(diagnosis)
    if not rows:
        return
    names, remarks = [_name(out, row) for row in rows], [_remark(out, row) for row in rows]
    room = out.width - _WALL_WIDTH - _EFFICIENCY_WIDTH
    wanted = max(room - 2 - max(remark.cell_len for remark in remarks), _NARROWEST_NAME)
    width = max(min(max(name.cell_len for name in names), wanted, room), 1)
    out.gap()
    out.add(out.cell("stage", width, "bold"), out.text(_figures("wall", "efficient"), "bold"))
    for row, name, remark in zip(rows, names, remarks, strict=True):
        line = _fitted(out, name, width) + out.text(_figures(row.wall, row.efficiency))
        if line.cell_len + 2 + remark.cell_len <= out.width:
            out.add(line, out.text("  "), remark)
            continue
        out.add(line)
        if remark:
            out.add(remark, indent=_REMARK_INDENT)


def _figures(wall: str, efficiency: str) -> str:
    return wall.rjust(_WALL_WIDTH) + efficiency.rjust(_EFFICIENCY_WIDTH)


def _name(out: Lines, row: StageRow) -> Text:
    where = out.text(row.where, "" if row.stage else "dim")
    return where + out.text(f"  {row.code}", CODE_STYLE) if row.code else where


def _fitted(out: Lines, name: Text, width: int) -> Text:
    """The end is dropped, since a line of code is known by its start."""
    if name.cell_len > width:
        dots = out.text("…", CODE_STYLE)
        name.truncate(max(width - len(dots), 0), overflow="crop")
        name += dots
    name.truncate(width, overflow="crop", pad=True)
    return name


def _remark(out: Lines, row: StageRow) -> Text:
    if row.alarm is None:
        return out.prose(row.remark, "dim")
    mark, style = MARKS[row.alarm.severity]
    return out.text(f"{mark} {row.alarm.id}", style)
