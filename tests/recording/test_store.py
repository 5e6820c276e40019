import os
import time

import pytest

from diagnose.recording.storage import store


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_pruning_keeps_the_latest_runs_live_snapshots_and_files_of_the_user():
    folder = store.new_path(store.new_name("job")).parent
    runs = [folder / f"20250101-000000-job-{pid}.diagnose" for pid in range(store.KEPT_RUNS + 3)]
    spared = [folder / "baseline.diagnose", store.snapshot_path(runs[0])]
    for age, path in enumerate([*runs, *spared]):
        path.touch()
        os.utime(path, (time.time() - 60 * age,) * 2)
    store.prune(folder)
    assert set(folder.iterdir()) == {*runs[: store.KEPT_RUNS], *spared, folder / ".gitignore"}


def test_runs_go_elsewhere_and_are_found_if_the_folder_cannot_be_made(tmp_path):
    store.FOLDER.touch()
    path = store.new_path(store.new_name("a/b c"))
    path.touch()
    assert path.is_relative_to(tmp_path / "cache")
    assert store.latest() == path


def test_newer_of_a_recording_and_its_snapshot_is_read(tmp_path):
    path = tmp_path / "run"
    snapshot = store.snapshot_path(path)
    assert store.newest_version(path) == path
    snapshot.touch()
    assert store.newest_version(path) == snapshot
    os.utime(snapshot, (1, 1))
    path.touch()
    assert store.newest_version(path) == path
