"""What the tasks of each line that built work cost, in words."""

from typing import NamedTuple

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import BuildingLine, Diagnosis
from diagnose.recording.operations import Partitions
from diagnose.reports import text

HEADING = "Lines that built the tasks"
COLUMNS = ("built by", "task time", "tasks", "result", "pieces")
_LISTED_SHARE = 0.02  # Of the task time. Less explains nothing.
_UNEVEN = 1.5  # Times the median. Below this, one size describes them all.


class BuildingRow(NamedTuple):
    where: str
    code: str
    seconds: str
    tasks: str
    result: str
    pieces: str
    is_one_piece: bool


def building_rows(diagnosis: Diagnosis, most: int) -> list[BuildingRow]:
    """The `most` costly lines, in the order of the source."""
    least_s = _LISTED_SHARE * sum(group.total_s for group in diagnosis.run.groups)
    lines = [line for line in diagnosis.building_lines[:most] if line.seconds > least_s]
    return [_row(diagnosis, line) for line in sorted(lines, key=lambda line: (line.place.file, line.place.line))]


def _row(diagnosis: Diagnosis, line: BuildingLine) -> BuildingRow:
    run, output = diagnosis.run, line.output
    return BuildingRow(
        where=f"{text.short_file_name(run, line.place.file)}:{line.place.line}",
        code=text.cited_line(run, line.place) or "",
        seconds=words.seconds(line.seconds),
        tasks=f"{line.tasks:,}",
        result=words.size(output.bytes) if output and output.bytes is not None else "",
        pieces=_pieces(output) if output else "",
        is_one_piece=bool(output and output.count == 1),
    )


def _pieces(output: Partitions) -> str:
    """ "8 × 1.2 MB, largest 40 MB"."""
    if output.median_bytes is not None and output.max_bytes is not None:
        usual, largest = words.size(output.median_bytes), words.size(output.max_bytes)
        is_uneven = output.max_bytes > _UNEVEN * output.median_bytes
    elif output.median_rows is not None and output.max_rows is not None:
        usual, largest = words.counted(output.median_rows, "item"), f"{output.max_rows:,}"
        is_uneven = output.max_rows > _UNEVEN * output.median_rows
    else:
        return words.counted(output.count, "piece")
    return f"{output.count:,} × {usual}, largest {largest}" if is_uneven else f"{output.count:,} × {usual}"
