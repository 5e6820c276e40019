"""The report for scripts, and its JSON Schema."""

from __future__ import annotations

import json
import math
from typing import Any

import msgspec

from diagnose.analyzers.diagnosis import Account, Diagnosis, Finding
from diagnose.gate.result import Gate
from diagnose.recording.model import STATES, Run
from diagnose.recording.place import Place
from diagnose.reports.exports import json_model as model
from diagnose.reports.text import file_name, sizing_advice


def render_json(diagnosis: Diagnosis, gate: Gate | None = None) -> str:
    return dump(json_report(diagnosis, gate))


def dump(document: object) -> str:
    """ASCII only, so that it passes through any encoding and holds nothing that a terminal acts on."""
    return json.dumps(tidy(msgspec.to_builtins(document)), indent=2, allow_nan=False) + "\n"


def tidy(value: Any) -> Any:
    """JSON has no NaN, and digits below a microsecond are noise."""
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: tidy(item) for key, item in value.items()}
    return [tidy(item) for item in value] if isinstance(value, list | tuple) else value


def render_schema() -> str:
    return dump({"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(model.Report)})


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
        gate=model.Gate(gate.result, gate.reasons) if gate else None,
        workers=[_worker(account) for account in diagnosis.workers],
        others=[_other(account) for account in diagnosis.others],
        findings=[json_finding(run, finding) for finding in diagnosis.findings],
        payloads=[
            model.Payload(p.kind, p.type_name, p.count, p.total_bytes, _location(run, p.place))
            for p in sorted(run.payloads, key=lambda payload: -payload.total_bytes)
        ],
        task_groups=[
            model.TaskGroup(g.name, g.count, g.total_s, g.max_s, _location(run, g.place))
            for g in sorted(run.groups, key=lambda group: -group.total_s)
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
    )


def _measured(value: float | None) -> float | None:
    """Also turns numpy's scalars into floats."""
    return float(value) if value is not None and math.isfinite(value) else None


def _times(account: Account) -> model.Times:
    return model.Times(**{state: _measured(account.time_s.get(state)) for state in STATES})


def _worker(account: Account) -> model.Worker:
    background = account.background_s
    return model.Worker(
        name=account.name,
        host=account.host,
        pid=account.pid,
        threads=account.threads,
        tasks=account.tasks,
        cpu_s=_measured(account.cpu_s),
        peak_rss_bytes=account.peak_rss_bytes,
        lifetime_s=float(account.lifetime_s),
        time_s=_times(account),
        background_s=model.BackgroundTimes(
            _measured(background.get("serialize")), _measured(background.get("transfer"))
        ),
    )


def _other(account: Account) -> model.Other:
    return model.Other(
        name=account.name,
        role=account.role,
        host=account.host,
        pid=account.pid,
        cpu_s=_measured(account.cpu_s),
        peak_rss_bytes=account.peak_rss_bytes,
        lifetime_s=float(account.lifetime_s),
        time_s=_times(account),
    )


def _location(run: Run, place: Place | None) -> model.Location | None:
    return model.Location(file_name(run, place.file), place.line, place.function) if place else None


def _sizing(diagnosis: Diagnosis) -> model.Sizing | None:
    sizing = diagnosis.sizing
    if sizing is None:
        return None
    return model.Sizing(int(sizing.enough_workers), "\n".join([sizing_advice(sizing), *sizing.arguments]))
