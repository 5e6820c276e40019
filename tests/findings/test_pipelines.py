"""Loops that take their items from a loader, on made-up runs."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.timeline.windows.window import window
from diagnose.fixes.actions import EDITORS
from diagnose.recording import model
from diagnose.recording.place import Place
from tests.support.made_up import series
from tests.support.timelines import IN_TASK, SUBMIT, back_to_back, timeline

MADE_AT = Place("/job/job.py", 18, "main", user=True)
ITEMS = 200


def training(make_s, use_s, pace_s, workers=2, cores=2, shares=None, **fields):
    """A loop that gets an item every `pace_s`, and then works on it for `use_s`."""
    wall_s = ITEMS * pace_s
    lanes = [back_to_back(ITEMS // workers, make_s, every=workers * pace_s) for _ in range(workers)]
    driver = back_to_back(ITEMS, use_s, every=pace_s)
    run = timeline(
        lanes, shares=shares, driver=[(*span, {"compute": 1}) for span in driver], cores=cores, wall_s=wall_s
    )
    for worker in run.workers:
        worker.engine, run.processes[worker.process].parent_pid = "pytorch", run.processes[0].pid
    times = {"wait_s": ITEMS * (pace_s - use_s), "work_s": ITEMS * use_s}
    buckets = round(wall_s / run.bucket_s)
    over_time = {name: series([seconds / buckets] * buckets) for name, seconds in times.items()}
    settings = {"producers": workers, "prefetch": 2, "loaders": 1, "passes": 1, "items": ITEMS} | times | fields
    run.consumers = [model.Consumer("DataLoader", 0, SUBMIT, MADE_AT, over_time=over_time, **settings)]
    run.submissions[0].api = "DataLoader"
    run.sources = {MADE_AT.file: {MADE_AT.line: model.SourceLine("loader = DataLoader(data, num_workers=2)")}}
    return run


def test_workers_that_idle_behind_a_busy_loop_are_healthy():
    diagnosis = analyze(training(make_s=0.004, use_s=0.049, pace_s=0.05))

    assert (diagnosis.verdict, diagnosis.findings, diagnosis.sizing) == ("healthy", [], None)
    assert diagnosis.efficiency == pytest.approx(0.98, abs=0.01)


def test_with_cores_to_spare_the_loader_gets_more_workers():
    [finding] = analyze(training(make_s=0.1, use_s=0.0125, pace_s=0.05, cores=16)).alarms

    assert (finding.id, finding.place) == ("starvation", MADE_AT)
    assert finding.advice.endswith("loader = DataLoader(data, num_workers=8)")
    assert finding.saving_s == pytest.approx(7.5, rel=0.05)


def test_workers_that_only_wait_may_outnumber_the_cores():
    [finding] = analyze(training(make_s=0.1, use_s=0.0125, pace_s=0.05, shares={"io": 1.0})).alarms

    assert (finding.remedy.setting, finding.remedy.value) == ("num_workers", 8)


def test_with_the_cores_full_the_dataset_is_to_blame():
    diagnosis = analyze(training(make_s=0.1, use_s=0.002, pace_s=0.05, passes=10, persistent=True))

    [finding] = diagnosis.alarms
    assert (finding.id, finding.place) == ("starvation", IN_TASK)
    assert "num_workers" not in finding.advice
    assert diagnosis.efficiency == pytest.approx(0.04, abs=0.01)


@pytest.mark.parametrize(("settings", "is_remade"), [({}, False), ({"persistent": True, "loaders": 20}, True)])
def test_workers_that_start_for_each_epoch(settings, is_remade):
    run = training(make_s=0.004, use_s=0.02, pace_s=0.05, passes=20, restart_s=5.9, **settings)

    [finding] = analyze(run).alarms
    assert (finding.id, finding.place) == ("startup-overhead", MADE_AT)
    assert finding.advice.endswith("DataLoader(data, num_workers=2, persistent_workers=True)")
    assert ("Make the loader once" in finding.advice) is is_remade


def test_items_that_cost_more_to_send_than_to_make():
    [finding] = analyze(training(make_s=0.001, use_s=0.01, pace_s=0.05, receive_s=7.0)).alarms

    assert (finding.id, finding.remedy.value) == ("communication-overhead", 0)


def test_a_window_has_its_part_of_the_wait():
    [consumer] = window(training(make_s=0.1, use_s=0.01, pace_s=0.05), 0, 2.5).consumers

    assert (consumer.wait_s, consumer.work_s) == pytest.approx((2.0, 0.5), rel=0.02)


def test_a_stream_must_be_divided_before_it_gets_more_workers():
    run = training(make_s=0.05, use_s=0.0125, pace_s=0.05, workers=1, cores=16, is_stream=True)

    [finding] = analyze(run).alarms
    assert "get_worker_info()" in finding.advice
    assert finding.remedy.action not in EDITORS


def test_an_option_is_not_added_beside_options_that_may_hold_it():
    run = training(make_s=0.1, use_s=0.0125, pace_s=0.05, cores=16)
    run.sources[MADE_AT.file][MADE_AT.line].text = "loader = DataLoader(data, **options)"

    assert analyze(run).alarms[0].advice.endswith("DataLoader(..., num_workers=8)")
