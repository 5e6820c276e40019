"""The rows of the stage table: the stages that matter in their order, and one row for the rest."""

import builtins
import re

from msgspec import Struct

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, Finding, HotLine, Stage
from diagnose.analyzers.source import statement_at
from diagnose.recording.model import Run
from diagnose.reports import line_rows, text

MOST_ROWS = 7  # With a finding above them, what fits the first screen.
_TELLING_SHARE = 0.25  # A line that holds less does not say what the stage is busy with.
_ASSIGNMENT = re.compile(r"^[\w.,() ]*\w\)? = (?=\S)")


class StageRow(Struct, frozen=True):
    where: str
    """Its line, or what it is if it has none."""
    code: str
    wall: str
    efficiency: str = ""
    alarm: Finding | None = None
    remark: str = ""
    """For a stage with no alarm."""
    brief_remark: str = ""
    """The same where there is little room."""
    stage: Stage | None = None
    """None if the row sums up several."""


def stage_rows(diagnosis: Diagnosis, most: int = MOST_ROWS) -> list[StageRow]:
    """None for a job of one step: the report is about that step already."""
    stages = diagnosis.stages
    alarms = {index: finding for finding in reversed(diagnosis.alarms) for index in finding.stages}
    steps = [index for index, stage in enumerate(stages) if stage.kind != "startup" or index in alarms]
    if len(steps) < 2:
        return []
    by_weight = sorted(steps, key=lambda index: (index not in alarms, -stages[index].wall_s))
    shown, left_out = by_weight[:most], by_weight[most:]
    rows = [_row(diagnosis, stages[index], alarms.get(index)) for index in sorted(shown)]
    if left_out:
        rows.append(_sum(words.counted(len(left_out), "more stage"), [stages[index] for index in left_out]))
    if starting := [stage for index, stage in enumerate(stages) if stage.kind == "startup" and index not in alarms]:
        rows.append(_sum("starting and stopping", starting))
    return rows


def _sum(name: str, stages: list[Stage]) -> StageRow:
    return StageRow(name, "", words.seconds(sum(stage.wall_s for stage in stages)))


def _row(diagnosis: Diagnosis, stage: Stage, alarm: Finding | None) -> StageRow:
    where = _name(stage)
    if stage.place:
        where = f"{text.short_file_name(diagnosis.run, stage.place.file)}:{stage.place.line}"
    efficiency = "" if stage.efficiency is None else words.percent(stage.efficiency)
    remark, brief_remark = _remarks(diagnosis, stage)
    code, wall = _code(diagnosis.run, stage), words.seconds(stage.wall_s)
    return StageRow(where, code, wall, efficiency, alarm, remark, brief_remark, stage)


def _code(run: Run, stage: Stage) -> str:
    """What tells the step: `pool.map(parse, files)`, without the `rows = list(` around it."""
    statement = statement_at(run, stage.place)
    if statement and stage.kind == "parallel":
        for call in statement.calls:
            if not hasattr(builtins, call.callee):
                return call.text_of(call.node)
    line = text.cited_line(run, stage.place) if stage.place else None
    return _ASSIGNMENT.sub("", statement.text if statement else line or "")


def _name(stage: Stage) -> str:
    if stage.name:
        return f"{stage.name} tasks"
    return "starting or stopping" if stage.kind == "startup" else "between tasks"


def _remarks(diagnosis: Diagnosis, stage: Stage) -> tuple[str, str]:
    """In full, and in brief."""
    if stage.kind == "serial" and diagnosis.workers:
        return ("in a library's own threads", "library's threads") if stage.is_helped else ("not parallel",) * 2
    line = stage.hot_lines[0] if stage.hot_lines else None
    if line and stage.place != line.place and (line.share or 0.0) >= _TELLING_SHARE:
        return line_rows.remark(diagnosis, line), _in_brief(line)
    # A library's call may hand out work many times, and is still one call to its user.
    statement = statement_at(diagnosis.run, stage.place)
    calls = words.counted(stage.calls, "call") if stage.calls > 1 and statement and statement.loops else ""
    return calls, calls


def _in_brief(line: HotLine) -> str:
    name = line.place.function
    if name.startswith("<"):
        return f"{words.percent(line.share or 0.0)} at line {line.place.line}"
    return f"{words.percent(line.function_share or 0.0)} in `{name}`"
