"""Stored recordings give their stored reports. After a deliberate change: python -m scripts.stored_reports"""

import json

import pytest

import diagnose
from tests.support import command
from tests.support.stored import BASELINE, FOLDER, RECORDINGS, expected


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_a_recording_gives_its_whole_report(recording):
    assert json.loads(diagnose.load(recording).to_json()) == expected(recording.with_suffix(".json"))


@pytest.mark.parametrize(("name", "status"), [("starvation", 3), ("starvation_fixed", 0)])
@pytest.mark.jobs
def test_a_thinned_baseline_gives_its_whole_comparison(tmp_path, name, status):
    result = command.diagnose(tmp_path, "compare", BASELINE, FOLDER / f"{name}.diagnose", "--json", "-")

    assert result.status == status
    assert json.loads(result.stdout) == expected(BASELINE.with_name(f"{name}.json"))
