"""Any stretch of a run can be analyzed as a run of its own."""

import copy
import struct
from itertools import pairwise
from types import SimpleNamespace

import msgspec
import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.scheduling import scheduler_overhead
from diagnose.analyzers.memory.holders import is_being_filled
from diagnose.analyzers.timeline.windows.window import window
from diagnose.recording.memory import Holder, Memory
from diagnose.recording.model import Event, Payload, Run, Series
from diagnose.recording.storage import file
from diagnose.recording.storage.validation import validate
from diagnose.reports.exports.json_report import render_json
from tests.support.stored import FOLDER, RECORDINGS
from tests.support.timelines import PREPARE, SUBMIT, back_to_back, timeline


def stored(name):
    return file.load(FOLDER / f"{name}.diagnose").runs[-1]


def three_stages():
    """The driver works alone, then both workers do, then one long task."""
    lanes = [back_to_back(20, 1.0, start=20) + last for last in ([(40, 41)], [(40, 60)])]
    return timeline(lanes, driver=[(0, 20, {"compute": 1.0})], submitted=[20, 40])


def totals(run):
    figures = {"task_s": sum(group.total_s for group in run.groups)}
    figures["cpu_s"] = sum(process.cpu_s or 0.0 for process in run.processes)
    figures["lane_s"] = sum(sum(worker.ledger.totals.values()) for worker in run.workers)
    figures["compute_s"] = sum(worker.ledger.totals.get("compute", 0.0) for worker in run.workers)
    return figures


@pytest.mark.parametrize(
    ("start", "end", "verdict", "place", "efficiency"),
    [(0, 21, "starvation", PREPARE, 1 / 21), (20, 40, "healthy", None, 1.0), (37, 60, "straggler", SUBMIT, 27 / 46)],
)
def test_each_stage_gets_its_own_verdict(start, end, verdict, place, efficiency):
    diagnosis = analyze(window(three_stages(), start, end))

    assert (diagnosis.verdict, next((finding.place for finding in diagnosis.findings), None)) == (verdict, place)
    assert diagnosis.efficiency == pytest.approx(efficiency, abs=0.01)


def test_a_task_is_counted_where_it_ends_and_timed_where_it_runs():
    part = window(three_stages(), 39.5, 50)

    spans = [(task.start, task.end, task.finished) for task in part.tasks]
    assert spans == [(0, 0.5, True), (0, 0.5, True), (0.5, 1.5, True), (0.5, 10.5, False)]
    assert (part.groups[0].count, part.groups[0].total_s) == (3, 12)
    assert [worker.tasks for worker in part.workers] == [2, 1]
    assert (part.submissions[0].calls, part.submissions[0].times) == (1, [0.5])
    assert (part.job.wall_s, part.job.ended_by) == (10.5, None)


def test_payloads_follow_the_tasks():
    run = timeline([back_to_back(10, 1.0, start=10)], payloads=[Payload("task", "Model", 10, 1_000)])

    assert window(run, 0, 10).payloads == []
    assert window(run, 0, 13).payloads == [Payload("task", "Model", 3, 300)]


def test_a_worker_that_is_gone_is_left_out_and_the_rest_are_renumbered():
    run = timeline([back_to_back(10, 1.0), back_to_back(40, 1.0)], events=[Event(30.0, "spill", 1)])
    run.workers[0].end = run.processes[1].end = 10.0
    run.processes[1].exit_code = -9

    late = window(run, 20, 40)
    assert ([worker.name for worker in late.workers], late.events) == (["W2"], [Event(10.0, "spill", 0)])
    assert {task.worker for task in late.tasks} == {0}
    died = [analyze(window(run, *span)).verdict == "worker-death" for span in ((0, 5), (5, 20), (20, 40))]
    assert died == [False, True, False]


@pytest.mark.parametrize(("start", "end"), [(5, 5), (9, 3), (60, 70), (float("nan"), 3)])
def test_an_empty_window_is_refused(start, end):
    with pytest.raises(ValueError, match="empty"):
        window(three_stages(), start, end)


@pytest.mark.parametrize("name", [path.stem for path in RECORDINGS])
def test_the_windows_of_a_real_run_are_sound_runs_that_add_up_to_it(name):
    run = stored(name)
    before = copy.deepcopy(run)
    parts = [window(run, *span) for span in pairwise(share * run.job.wall_s for share in (0, 0.31, 0.7, 1))]

    assert run == before
    for figure, whole in totals(run).items():
        assert sum(totals(part)[figure] for part in parts) == pytest.approx(whole, rel=0.01, abs=0.01), figure
    for part in parts:
        validate(msgspec.convert(msgspec.to_builtins(part), Run))
        assert f'"wall_s": {round(part.job.wall_s, 6)}' in render_json(analyze(part))
        for worker in part.workers:
            lane_s = (worker.end - worker.start) * worker.threads
            assert sum(worker.ledger.totals.values()) == pytest.approx(lane_s, abs=1e-3)


@pytest.mark.parametrize("name", ["communication_overhead", "gil_contention", "io_bound"])
def test_a_fault_that_lasts_all_of_a_real_run_is_the_verdict_of_its_middle(name):
    run = stored(name)

    assert analyze(window(run, 0.3 * run.job.wall_s, 0.8 * run.job.wall_s)).verdict == name.replace("_", "-")


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [("stalled_progress", ["stalled-progress", "healthy"]), ("iteration_cap_hit", ["healthy", "iteration-cap-hit"])],
)
def test_a_loop_is_judged_by_its_readings_in_the_window(name, verdicts):
    """A loop that stands still late may have converged, and one that is half done may yet converge."""
    run = stored(name)
    halves = pairwise([0, run.job.wall_s / 2, run.job.wall_s])

    assert [analyze(window(run, *half)).verdict for half in halves] == verdicts


def test_a_total_with_times_goes_to_the_window_in_which_it_grew():
    run = three_stages()
    early = Series(0, struct.pack("<f", 1))
    run.payloads = [Payload("task", "bytes", 6, 600, over_time={"count": early, "total_bytes": early})]
    run.workers[0].counters, run.workers[0].over_time = {"spill_s": 2.0}, {"counters.spill_s": early}
    first, second = window(run, 0, 30), window(run, 30, 60)
    assert [(payload.count, payload.total_bytes) for payload in first.payloads] == [(6, 600)]
    assert second.payloads == []
    assert (first.workers[0].counters, second.workers[0].counters) == ({"spill_s": 2.0}, {"spill_s": 0.0})


def test_tiny_tasks_of_a_graph_that_was_submitted_before_the_window_are_judged():
    run = timeline([[(n / 50, n / 50 + 0.0005) for n in range(500)]] * 2)
    run.groups[0].depends_on = ["read"]
    for worker in run.workers:
        worker.engine = "distributed"

    part = window(run, 2, 8)

    assert [entry.calls for entry in part.submissions if entry.place == SUBMIT] == [0]
    assert [finding.remedy.action for finding in scheduler_overhead.find(View(part))] == ["larger-chunks"]


def test_a_survey_from_before_the_window_is_compared_with_its_first_level():
    view = View(window(three_stages(), 50, 60))
    process = SimpleNamespace(memory=Memory(holders=[Holder(-45.0, "job.py", "", "TABLE", "ndarray", "", 0, 10**9)]))
    growth = SimpleNamespace(process=process, levels=[0, *[10**10] * (view.n - 1)], size=10**8)

    assert is_being_filled(view, growth)
