"""The sampled stacks of a run in speedscope's file format."""

import json
from typing import Any

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import STATES, Run, Sample
from diagnose.reports.text import STATE_WORDS, file_name, job_name, plain
from diagnose.reports.tracks import tracks


def render_speedscope(diagnosis: Diagnosis) -> str:
    run = diagnosis.run
    frames = [{"name": plain(f.function), "file": plain(file_name(run, f.file)), "line": f.line} for f in run.frames]
    samples = [(track.name, track.samples) for track in tracks(run)]
    if len(run.workers) > 1:
        samples.insert(0, ("all workers", [sample for worker in run.workers for sample in worker.samples]))
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": plain(job_name(run)),
        "exporter": "diagnose",
        "shared": {"frames": frames + [{"name": f"[{STATE_WORDS[state]}]"} for state in STATES]},
        # speedscope refuses a file without a profile.
        "profiles": [_profile(run, name, each) for name, each in samples if each] or [_profile(run, "no stacks", [])],
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def _profile(run: Run, name: str, samples: list[Sample]) -> dict[str, Any]:
    """The innermost frame of each stack names the state."""
    weights = Totals.of(((sample.stack, sample.state), sample.seconds) for sample in samples)
    stacks = sorted(([*run.stacks[at], len(run.frames) + STATES.index(state)], s) for (at, state), s in weights.items())
    return {
        "type": "sampled",
        "name": plain(name),
        "unit": "seconds",
        "startValue": 0,
        "endValue": sum(seconds for _, seconds in stacks),
        "samples": [stack for stack, _ in stacks],
        "weights": [seconds for _, seconds in stacks],
    }
