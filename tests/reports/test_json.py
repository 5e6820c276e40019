import json
import math
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from msgspec.structs import replace

from diagnose.gate.result import Gate
from diagnose.reports.exports.json_report import render_json, render_schema
from tests.support import made_up

SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"


def unordered(schema):
    """Releases of msgspec differ in the order of alternatives."""
    return json.loads(
        schema, object_hook=lambda part: {k: sorted(v, key=str) if k == "anyOf" else v for k, v in part.items()}
    )


def test_the_published_schema_is_current():
    assert unordered(SCHEMA.read_text()) == unordered(render_schema()), "docs/json.md says how to write it anew"
    jsonschema.Draft202012Validator.check_schema(json.loads(SCHEMA.read_text()))


@pytest.mark.parametrize(
    "diagnosis",
    [made_up.full_diagnosis(made_up.HOSTILE), made_up.diagnosis(of=made_up.run(0), efficiency=None)],
    ids=["full", "bare"],
)
def test_the_output_follows_the_schema(diagnosis):
    jsonschema.validate(json.loads(render_json(diagnosis, Gate("failed", ["slow"]))), json.loads(SCHEMA.read_text()))


def test_the_promised_keys():
    report = json.loads(render_json(made_up.diagnosis(made_up.finding(), of=made_up.run(1))))
    idle = dict.fromkeys(["serialize", "transfer", "lock_wait", "gil_wait", "cpu_wait", "io", "startup", "other"], 0)
    promised = {
        "schema": 1,
        "job": {
            "command": ["python", "train.py"],
            "exit_code": 0,
            "ended_by": "exit",
            "wall_s": 40,
            "cores": 2,
            "engines": ["multiprocessing"],
        },
        "verdict": "communication-overhead",
        "efficiency": 0.23,
        "core_utilization": 0.48,
        "gate": None,
        "workers": [
            {
                "name": "Worker-1",
                "host": "here",
                "pid": 101,
                "threads": 1,
                "tasks": 30,
                "cpu_s": 38,
                "peak_rss_bytes": 200_000_000,
                "gc_s": None,
                "lifetime_s": 40,
                "time_s": {"compute": 38, "queue_wait": 2} | idle,
                "background_s": {"serialize": None, "transfer": None},
            }
        ],
        "findings": [
            {
                "id": "communication-overhead",
                "severity": "critical",
                "title": "Communication overhead",
                "saving_s": 27,
                "saving_bytes": None,
                "stages": [],
                "evidence": made_up.finding().evidence,
                "advice": made_up.finding().advice,
                "location": {"file": "train.py", "line": 58, "function": "fit"},
            }
        ],
        "what_if": [],
        "blind_spots": [],
    }
    assert {key: report[key] for key in promised} == promised


def test_what_was_not_measured_is_null():
    diagnosis = made_up.diagnosis(made_up.finding(saving_s=math.inf), efficiency=math.nan)
    diagnosis.workers[0] = replace(diagnosis.workers[0], time_s={"other": np.float32(40)})
    report = json.loads(render_json(diagnosis))
    assert report["efficiency"] is report["findings"][0]["saving_s"] is None
    assert [(state, s) for state, s in report["workers"][0]["time_s"].items() if s is not None] == [("other", 40)]


def test_text_from_the_job_arrives_unchanged_in_plain_ascii():
    text = made_up.HOSTILE + "\udc80\x9b"
    output = render_json(made_up.full_diagnosis(text))
    assert output.isascii()
    assert json.loads(output)["task_groups"][0]["name"] == text
