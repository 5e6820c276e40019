"""The stage table on a terminal."""

from collections.abc import Iterable

from msgspec.structs import replace
from rich.text import Text

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.reports.stage_rows import StageRow, stage_rows
from diagnose.reports.terminal.findings import MARKS
from diagnose.reports.terminal.lines import CODE_STYLE, Lines

_WALL_WIDTH, _EFFICIENCY_WIDTH = 9, 11  # The longest figure or heading, and two spaces.
_NARROWEST_NAME = 34  # At 80 columns, this leaves room for the longest id of a finding.
_SHORTEST_CODE = 20  # Less does not get past the name of the call.
_REMARK_INDENT = 4


def add_stages(out: Lines, diagnosis: Diagnosis) -> None:
    rows = stage_rows(diagnosis)
    if not rows:
        return
    room = out.width - _WALL_WIDTH - _EFFICIENCY_WIDTH
    remarks = [_remark(out, row, row.remark) for row in rows]
    if _beside(remarks, room) < _widest(_name(out, row) for row in rows):
        remarks = [_remark(out, row, row.brief_remark) for row in rows]
    width = max(min(max(_beside(remarks, room), _NARROWEST_NAME), room), 1)
    heading = "stage"
    if file := _crowding_file(out, rows, width):
        heading = f"stage in {file}"
        rows = [replace(row, where=row.where.replace(f"{file}:", "line ")) for row in rows]
    names = [_name(out, row) for row in rows]
    width = min(_widest([out.text(heading), *names]), width)
    out.gap()
    out.add(out.cell(heading, width, "bold"), out.text(_figures("wall", "efficient"), "bold"))
    for row, name, remark in zip(rows, names, remarks, strict=True):
        line = _fitted(out, name, width) + out.text(_figures(row.wall, row.efficiency))
        if line.cell_len + 2 + remark.cell_len <= out.width:
            out.add(line, out.text("  "), remark)
            continue
        out.add(line)
        if remark:
            out.add(remark, indent=_REMARK_INDENT)


def _widest(texts: Iterable[Text]) -> int:
    return max(each.cell_len for each in texts)


def _beside(remarks: list[Text], room: int) -> int:
    return room - 2 - _widest(remarks)


def _crowding_file(out: Lines, rows: list[StageRow], width: int) -> str:
    """The one file that all stages are in, if its name would crowd out their code."""
    placed = [row for row in rows if row.stage and row.stage.place]
    files = {row.where.rpartition(":")[0] for row in placed}
    cut = [row for row in placed if _name(out, row).cell_len > width]
    is_crowded = any(width - len(row.where) - 2 < _SHORTEST_CODE for row in cut)
    return files.pop() if len(files) == 1 and is_crowded else ""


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


def _remark(out: Lines, row: StageRow, remark: str) -> Text:
    if row.alarm is None:
        return out.prose(remark, "dim")
    mark, style = MARKS[row.alarm.severity]
    return out.text(f"{mark} {row.alarm.id}", style)
