"""What `save` writes, `load` opens."""

import copy

import numpy as np
import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.errors import NotDeliveredError
from diagnose.recording.model import Recording
from diagnose.recording.storage import file
from tests.support.large_run import large_run


@pytest.fixture(scope="module")
def run():
    return large_run(workers=4, tasks=4000, stacks=500)


def total(series):
    return np.frombuffer(series.data, "<f4").sum()


def test_a_large_run_is_thinned_and_keeps_its_totals(tmp_path, monkeypatch, run):
    monkeypatch.setattr(file, "MAX_BYTES", 300_000)
    before = copy.deepcopy(run)
    file.save(Recording([run]), tmp_path / "run")
    (kept,) = file.load(tmp_path / "run").runs
    assert run == before
    assert kept.groups == run.groups
    for whole, thinned in zip(run.workers, kept.workers, strict=True):
        assert thinned.ledger.totals == whole.ledger.totals
        assert total(thinned.ledger.buckets["io"]) == pytest.approx(total(whole.ledger.buckets["io"]), rel=1e-4)
        heaviest = max(whole.samples, key=lambda sample: sample.seconds)
        places = [kept.frames[frame] for frame in kept.stacks[thinned.samples[0].stack]]
        assert places == [run.frames[frame] for frame in run.stacks[heaviest.stack]]
    diagnosis = analyze(kept)
    assert diagnosis.efficiency == pytest.approx(analyze(run).efficiency, rel=0.01)
    assert any("small enough to open" in spot for spot in diagnosis.blind_spots)


def test_the_earliest_runs_go_when_thinning_is_not_enough(tmp_path, monkeypatch, run):
    monkeypatch.setattr(file, "MAX_BYTES", 150_000)
    file.save(Recording([run] * 5), tmp_path / "run")
    runs = file.load(tmp_path / "run").runs
    assert runs[-1].gaps[-1].text.startswith(f"the first {5 - len(runs)} of 5 runs")


def test_a_run_that_cannot_fit_leaves_the_old_file(tmp_path, monkeypatch, run):
    monkeypatch.setattr(file, "MAX_BYTES", 1000)
    (tmp_path / "run").write_text("old")
    with pytest.raises(NotDeliveredError, match="--duration"):
        file.save(Recording([run]), tmp_path / "run")
    assert (tmp_path / "run").read_text() == "old"
