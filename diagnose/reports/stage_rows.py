"""The rows of the stage table: the stages that matter in their order, and one row for the rest."""

import re
from dataclasses import dataclass

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, Finding, Stage
from diagnose.reports import line_rows, text

MOST_ROWS = 7  # With a finding above them, what fits the first screen.
_ASSIGNMENT = re.compile(r"^[\w.,() ]*\w\)? = (?=\S)")


@dataclass(frozen=True)
class StageRow:
    where: str
    """Its line, or what it is if it has none."""
    code: str
    wall: str
    efficiency: str = ""
    alarm: Finding | None = None
    remark: str = ""
    """For a stage with no alarm."""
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
    where, code = _name(stage), ""
    if stage.place:
        where = f"{text.short_file_name(diagnosis.run, stage.place.file)}:{stage.place.line}"
        code = _ASSIGNMENT.sub("", text.cited_line(diagnosis.run, stage.place) or "")
    efficiency = "" if stage.efficiency is None else words.percent(stage.efficiency)
    return StageRow(where, code, words.seconds(stage.wall_s), efficiency, alarm, _remark(diagnosis, stage), stage)


def _name(stage: Stage) -> str:
    if stage.name:
        return f"{stage.name} tasks"
    return "starting or stopping" if stage.kind == "startup" else "between tasks"


def _remark(diagnosis: Diagnosis, stage: Stage) -> str:
    if stage.kind == "serial" and diagnosis.workers:
        return "not parallel"
    if stage.hot_lines:
        return line_rows.remark(diagnosis, stage.hot_lines[0])
    return words.counted(stage.calls, "call") if stage.calls > 1 else ""
