import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import jsonschema
import pytest

from diagnose.recording.model import Ledger, Task, TaskGroup
from diagnose.reports.exports.speedscope import render_speedscope
from diagnose.reports.exports.trace import render_trace
from diagnose.reports.text import plain
from tests.support import made_up

# As published with speedscope 1.25.0.
SPEEDSCOPE_SCHEMA = json.loads((Path(__file__).parent / "speedscope" / "file-format-schema.json").read_text())
# What the Trace Event Format asks of each phase.
FIELDS = {
    "M": {"name", "pid", "tid", "args"},
    "X": {"name", "cat", "pid", "tid", "ts", "dur"},
    "C": {"name", "pid", "ts", "args"},
    "i": {"name", "pid", "tid", "ts", "s"},
}


def slices_by_track(diagnosis):
    events = json.loads(render_trace(diagnosis))["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            slices[names[event["pid"], event["tid"]]].append((event["name"], event["ts"], event["ts"] + event["dur"]))
    return slices


def test_trace_events_have_the_fields_of_their_phase():
    events = json.loads(render_trace(made_up.full_diagnosis(made_up.HOSTILE)))["traceEvents"]
    assert {event["ph"] for event in events} == set(FIELDS)
    assert all(FIELDS[event["ph"]] <= set(event) for event in events)
    assert all(event.get("ts", 0) >= 0 and event.get("dur", 0) >= 0 for event in events)
    assert plain(made_up.HOSTILE) in {event["name"] for event in events}


def test_states_and_findings_are_slices_in_microseconds():
    buckets = {"startup": made_up.series([0.4, 0.5]), "compute": made_up.series([0.5] * 78, first=2)}
    run = made_up.run([made_up.worker(start=0.1, ledger=Ledger({}, buckets))])
    assert slices_by_track(made_up.diagnosis(made_up.finding("hang", spans=[(1, 2)]), of=run)) == {
        "hang": [("Hang", 1_000_000, 2_000_000)],
        "driver": [("queue_wait", 0, 40_000_000)],
        "Worker-1": [("startup", 100_000, 1_000_000), ("compute", 1_000_000, 40_000_000)],
    }


def test_each_lane_has_a_track_whose_tasks_never_cross():
    tasks = [Task(0, 0, 0, 2), Task(0, 0, 1, 3), Task(0, 0, 1.9999, 4), Task(0, 0, 5, 6, lane=1)]
    run = made_up.run(1, groups=[TaskGroup("f", 4, 7)], tasks=tasks)
    slices = slices_by_track(made_up.diagnosis(of=run))
    lanes = [slices[f"Worker-1 tasks, lane {lane}"] for lane in (0, 1)]
    assert [len(lane) for lane in lanes] == [2, 2]
    assert all(before[2] <= after[1] for lane in lanes for before, after in pairwise(lane))


@pytest.mark.parametrize("run", [made_up.full_diagnosis(made_up.HOSTILE).run, made_up.run(0, threads=[])])
def test_speedscope_follows_its_schema(run):
    document = json.loads(render_speedscope(made_up.diagnosis(of=run)))
    jsonschema.validate(document, SPEEDSCOPE_SCHEMA)
    assert document["profiles"]


def test_speedscope_stacks_run_from_the_caller_to_the_state():
    document = json.loads(render_speedscope(made_up.diagnosis()))
    assert [profile["name"] for profile in document["profiles"]] == ["all workers", "driver", "Worker-1", "Worker-2"]
    everyone, frames = document["profiles"][0], document["shared"]["frames"]
    assert [[frames[i]["name"] for i in stack] for stack in everyone["samples"]] == [["fit", "score", "[computing]"]]
    assert everyone["weights"] == [everyone["endValue"]] == [76]
