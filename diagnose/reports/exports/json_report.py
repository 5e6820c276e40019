"""The report for scripts, and its JSON Schema."""

import json
import math
from typing import Any, TypeVar

import msgspec

from diagnose.analyzers.diagnosis import Account, BuildingLine, Diagnosis, Finding, HotLine, Stage
from diagnose.gate.result import Gate
from diagnose.recording.model import STATES, Run
from diagnose.recording.place import Place
from diagnose.reports.exports import json_model as model
from diagnose.reports.text import file_name, sizing_advice

Shape = TypeVar("Shape", model.Worker, model.Other)
_DECIMALS = 6  # Digits below a microsecond are noise.


def render_json(diagnosis: Diagnosis, gate: Gate | None = None) -> str:
    return dump(json_report(diagnosis, gate))


def render_comparison_json(baseline: Diagnosis, candidate: Diagnosis, gate: Gate) -> str:
    """The candidate's report, with the baseline's inside it."""
    report = msgspec.structs.asdict(json_report(candidate, gate))
    return dump({**report, "changes": gate.changes, "baseline": json_report(baseline)})


def dump(document: object) -> str:
    """ASCII only, so that it passes through any encoding and holds nothing that a terminal acts on."""
    return json.dumps(tidy(msgspec.to_builtins(document)), indent=2, allow_nan=False) + "\n"


def tidy(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, float):
        return round(value, _DECIMALS) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: tidy(item) for key, item in value.items()}
    return [tidy(item) for item in value] if isinstance(value, list | tuple) else value


def render_schema() -> str:
    from diagnose.analyzers.findings.catalogue import CATALOGUE  # It imports numpy, which `watch` must not do early.

    schema = msgspec.json.schema(model.Report)
    schema["$defs"]["Finding"]["properties"]["id"] = {"examples": list(CATALOGUE), "type": "string"}
    return dump({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema})


def json_report(diagnosis: Diagnosis, gate: Gate | None = None) -> model.Report:
    run, job = diagnosis.run, diagnosis.run.job
    cores = int(diagnosis.cores) if float(diagnosis.cores).is_integer() else float(diagnosis.cores)
    return model.Report(
        schema=1,
        job=model.Job(job.command, job.exit_code, job.ended_by, float(job.wall_s), cores, run.engines),
        verdict=diagnosis.verdict,
        summary=diagnosis.summary or None,
        efficiency=_measured(diagnosis.efficiency),
        core_utilization=_measured(diagnosis.core_utilization),
        peak_memory_bytes=diagnosis.peak_memory_bytes,
        gate=model.Gate(gate.result, gate.reasons) if gate else None,
        workers=[_account(account, model.Worker) for account in diagnosis.workers],
        others=[_account(account, model.Other) for account in diagnosis.others],
        findings=[json_finding(run, finding) for finding in diagnosis.findings],
        stages=[_stage(run, stage) for stage in diagnosis.stages],
        hot_lines=[_hot_line(run, line) for line in diagnosis.hot_lines],
        building_lines=[_building_line(run, line) for line in diagnosis.building_lines],
        payloads=[
            model.Payload(p.kind, p.type_name, p.count, p.total_bytes, _location(run, p.place))
            for p in sorted(run.payloads, key=lambda payload: -payload.total_bytes)
        ],
        task_groups=[
            model.TaskGroup(
                g.name, g.count, g.total_s, g.max_s, _location(run, g.place), diagnosis.task_peaks.get(g.name)
            )
            for g in sorted(run.groups, key=lambda group: -group.total_s)
        ],
        consumers=[
            model.Consumer(_location(run, c.place), c.producers, c.passes, c.items, c.wait_s, c.work_s)
            for c in run.consumers
        ],
        programs=[
            model.Program(p.command, _location(run, p.place), p.runs, p.seconds, p.cpu_s)
            for p in sorted(run.programs, key=lambda program: -program.seconds)
        ],
        what_if=[model.WhatIf(int(point.workers), float(point.wall_s)) for point in diagnosis.what_if],
        replay_error=_measured(diagnosis.replay_error),
        sizing=_sizing(diagnosis),
        blind_spots=diagnosis.blind_spots,
    )


def json_finding(run: Run, finding: Finding) -> model.Finding:
    return model.Finding(
        id=finding.id,
        severity=finding.severity,
        title=finding.title,
        saving_s=_measured(finding.saving_s),
        evidence=finding.evidence + ([" → ".join(finding.chain)] if finding.chain else []),
        advice=finding.advice,
        location=_location(run, finding.place),
        stages=finding.stages,
        saving_bytes=finding.saving_bytes,
    )


def _hot_line(run: Run, line: HotLine) -> model.HotLine:
    place = line.place
    first_line, last_line = line.span or (place.line, place.line)
    python_s = native_s = None
    if line.native_share is not None:
        native_s = line.seconds * line.native_share
        python_s = line.seconds - native_s
    return model.HotLine(
        location=model.Location(file_name(run, place.file), place.line, place.function),
        exact=line.is_exact,
        first_line=first_line,
        last_line=last_line,
        state=line.state,
        time_s=line.seconds,
        share=line.share,
        call=line.call or None,
        python_s=python_s,
        native_s=native_s,
        gain_if_halved_s=line.gain_if_halved_s,
        gain_if_free_s=line.gain_if_free_s,
    )


def _building_line(run: Run, line: BuildingLine) -> model.BuildingLine:
    place, output = line.place, line.output
    location = model.Location(file_name(run, place.file), place.line, place.function)
    if output is None:
        return model.BuildingLine(location, line.seconds, line.tasks, None, None, None, None)
    sizes = output.count, output.bytes, output.median_bytes, output.max_bytes
    return model.BuildingLine(location, line.seconds, line.tasks, *sizes)


def _stage(run: Run, stage: Stage) -> model.Stage:
    return model.Stage(
        kind=stage.kind,
        location=_location(run, stage.place),
        name=stage.name or None,
        start_s=float(stage.start_s),
        wall_s=float(stage.wall_s),
        calls=stage.calls or None,
        efficiency=_measured(stage.efficiency),
        verdict=stage.verdict,
        peak_memory_bytes=stage.peak_memory_bytes,
        hot_lines=[_hot_line(run, line) for line in stage.hot_lines],
    )


def _measured(value: float | None) -> float | None:
    """Also turns numpy's scalars into floats."""
    return float(value) if value is not None and math.isfinite(value) else None


def _account(account: Account, shape: type[Shape]) -> Shape:
    """Takes those of its fields that `shape` has."""
    times = {
        name: {state: _measured(getattr(account, name).get(state)) for state in STATES}
        for name in ("time_s", "background_s")
    }
    figures = {"cpu_s": _measured(account.cpu_s), "lifetime_s": float(account.lifetime_s)}
    return msgspec.convert(msgspec.structs.asdict(account) | times | figures, shape)


def _location(run: Run, place: Place | None) -> model.Location | None:
    return model.Location(file_name(run, place.file), place.line, place.function) if place else None


def _sizing(diagnosis: Diagnosis) -> model.Sizing | None:
    sizing = diagnosis.sizing
    if sizing is None:
        return None
    return model.Sizing(int(sizing.enough_workers), "\n".join([sizing_advice(sizing), *sizing.arguments]))
