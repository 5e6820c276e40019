from pathlib import Path

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.gate.rules import Acceptance
from diagnose.gate.thinning import thin
from diagnose.recording import model
from diagnose.recording.loops import Call, Loop
from diagnose.recording.place import Place
from diagnose.recording.storage import file
from tests.support.made_up import series
from tests.support.timelines import IN_TASK, SUBMIT, back_to_back, timeline
from tests.support.versions import crashed, even, failed, gate, lossy, pickling, unobserved

NOISE = (0.97, 1.04, 1.0, 0.95, 1.06)


def five(factor=1.0, noise=NOISE, **fields):
    return [even(0.25 * factor * each, **fields) for each in noise]


def test_a_new_finding_fails_and_names_its_cause():
    found = gate(pickling(0.6), even())
    assert found.reasons[0] == "Wall time +150% (5.0 s → 12.5 s): serialization and transfer 0 s → 7.5 s."
    assert "finding communication-overhead" in failed(found)
    assert "Bytes serialized: 0 bytes → 3.8 GB; `work` now carries a 96 MB `Model` at job.py:20." in found.reasons


def test_a_known_finding_fails_only_when_much_worse():
    assert gate(pickling(0.45), pickling(0.4)).result == "passed"
    assert any(reason.startswith("Much worse") for reason in gate(pickling(0.7), pickling(0.4)).reasons)


def test_a_note_that_just_becomes_a_warning_passes():
    before, after = pickling(0.18), pickling(0.24)
    assert [analyze(run).verdict for run in (before, after)] == ["healthy", "communication-overhead"]
    assert gate(after, before).result == "passed"


def test_an_accepted_finding_takes_its_count_along():
    accept = (Acceptance("communication-overhead", "Known."),)
    assert gate(pickling(0.3), even()).result == "failed"
    assert gate(pickling(0.3), even(), accept=accept).result == "passed"


def test_a_faster_job_may_have_more_bytes_and_a_new_finding():
    assert gate(pickling(0.4), even(1.0)).result == "passed"


def test_a_wrong_result_fails_however_fast():
    assert failed(gate(lossy(), even(1.0))) == ["finding lossy-serialization"]


def test_mending_a_wrong_result_may_cost_time():
    assert gate(even(1.0), lossy()).result == "passed"


@pytest.mark.parametrize(
    ("place", "text", "result"),
    [
        (Place("/ci/build/job.py", 93, "main", True), "pool.map(work, others)", "passed"),
        (Place("/ci/build/moved.py", 4, "renamed", True), "pool.map(work, items)", "passed"),
        (Place("/job/job.py", 20, "other", True), "pool.map(load, files)", "failed"),
    ],
)
def test_findings_are_matched_though_lines_and_paths_move(place, text, result):
    assert gate(lossy(place, text), lossy()).result == result


def test_growth_that_costs_no_time_passes():
    assert gate(even(0.025, tasks=200), even()).result == "passed"


def test_more_tasks_that_cost_time_fail():
    assert failed(gate(even(tasks=31), even())) == ["tasks"]


def test_more_compute_calls_that_cost_time_fail():
    def calling(times, task_s):
        return even(task_s, submissions=[model.Submission(SUBMIT, "compute", times)])

    assert failed(gate(calling(9, 0.3), calling(1, 0.25))) == ["calls of compute() or submit()"]


def test_more_iterations_fail():
    def looping(iterations, task_s, line):
        run = even(task_s)
        call = Call(1, task_s, [n / 100 for n in range(10)], iterations=[iterations * n // 9 for n in range(10)])
        run.loops.loops = [Loop(replace(IN_TASK, line=line), line + 3, 40 * task_s, lanes=2, calls=[call])]
        return run

    found = gate(looping(199, 0.33, line=8), looping(99, 0.25, line=5))
    assert found.reasons[1:] == ["Iterations of the loop in `work`: 100 → 200 at job.py:8."]


def test_a_lost_worker_fails():
    run = even()
    run.processes[1].exit_code, run.processes[1].end, run.workers[0].end = -9, 2.0, 2.0
    run.events = [model.Event(2.0, "worker-lost", 0)]
    assert "workers lost" in failed(gate(run, even()))


def test_slower_task_code_is_caught_with_five_runs_and_named():
    found = gate(five(1.3), five())
    assert failed(found) == ["wall time", "task code"]
    assert "`work` went from 10.0 s to 13.1 s at job.py:5" in found.reasons[1]


def test_with_one_run_only_gross_changes_fail_and_it_says_how_many_it_needs():
    found = gate(even(0.25 * 1.3), even())
    assert found.result == "passed" and "--repeat 5" in found.reasons[-1]
    assert "task code" in failed(gate(even(0.5), even()))


def test_time_needs_an_effect_a_floor_and_a_test():
    steady = (1.0, 1.001, 1.002, 1.003, 1.004)
    assert gate(five(1.1, steady), five(1.0, steady)).result == "passed"
    assert gate(five(1.1, steady), five(1.0, steady), max_slowdown=0.05).result == "failed"
    assert not failed(gate(five(0.04 * 1.3, steady), five(0.04, steady)))
    wild = (0.6, 1.5, 1.0, 0.7, 1.4)
    assert gate(five(1.3, wild), five(1.0, wild)).result == "passed"


def test_other_programs_are_no_regression():
    found = gate(five(2.0, shares={"compute": 0.5, "cpu_wait": 0.5}), five())
    assert found.result == "passed" and "other programs" in found.reasons[0]


@pytest.mark.parametrize(("others_s", "result"), [(20.0, "passed"), (0.0, "failed")])
def test_waits_that_only_the_probes_saw_excuse_a_loss_if_other_programs_ran(others_s, result):
    before, after = pickling(0.4), pickling(0.6)
    after.hosts[0].busy_s = sum(process.cpu_s or 0.0 for process in after.processes) + others_s
    for worker in after.workers:
        worker.over_time["run_queue_s"] = series([3.2])

    assert gate(after, before).result == result


@pytest.mark.parametrize(("others", "fails"), [(0.9, False), (0.0, True)])
def test_a_known_loss_may_grow_where_other_programs_leave_fewer_cores_than_it_used(others, fails):
    before, after = pickling(0.4), pickling(0.6)
    for run in (before, after):
        for process in run.processes:
            process.cpu_s = 1.6 * before.job.wall_s / len(run.processes)
    after.hosts[0].busy_s = sum(process.cpu_s for process in after.processes) + others * after.job.wall_s

    assert ("finding communication-overhead" in failed(gate(after, before))) == fails


def test_a_slower_machine_excuses_a_slowdown_but_a_faster_one_makes_none():
    def on(yardstick_s, factor):
        return five(factor, hosts=[model.Host("here", 2, yardstick_s=yardstick_s)])

    assert "The machine itself was 70% slower" in gate(on(1.7, 1.7), on(1, 1)).reasons[0]
    assert gate(on(1.7, 1.7 * 1.3), on(1, 1)).result == "failed"
    assert gate(on(0.5, 1), on(1, 1)).result == "passed"
    assert gate(on(0.6, 1.9)[:1], on(1, 1)[:1]).result == "passed"


def test_times_from_another_processor_fail_only_when_doubled():
    def on(name, factor):
        return five(factor, hosts=[model.Host("here", 2, processor=name)])

    assert gate(on("old", 1.85), on("new", 1.0)).result == "passed"
    assert gate(on("old", 2.2), on("new", 1.0)).result == "failed"


def test_another_core_count_is_compared_only_in_what_holds():
    wide = even(tasks=5, lanes=8)
    found = gate(even(), wide)
    assert found.result == "passed" and "8 workers on 8 cores" in " ".join(found.reasons)
    assert failed(gate(pickling(0.6), wide)) == ["bytes serialized"]
    assert gate(even(shares={"compute": 0.3, "lock_wait": 0.7}), wide).result == "undecided"


@pytest.mark.parametrize(
    ("after", "before"),
    [
        (even(), unobserved()),
        (unobserved(), even()),
        (even(), crashed()),
        (crashed(), even()),
        (even(0.01), even(0.01)),
        (replace(even(), groups=[], tasks=[]), replace(even(lanes=4), groups=[], tasks=[])),
    ],
)
def test_nothing_to_compare_is_no_pass(after, before):
    assert gate(after, before).result == "undecided"


def test_a_thinned_run_is_small_and_judged_as_before(tmp_path):
    run = timeline([back_to_back(4000, 0.01 + n / 7e4) for n in range(4)], shares={"compute": 0.4, "lock_wait": 0.6})
    thinned = thin(run)
    file.save(model.Recording([thinned] * 5), tmp_path / "baseline")
    assert (tmp_path / "baseline").stat().st_size < 50_000
    assert len(run.tasks) == 16_000
    assert analyze(thinned).verdict == analyze(run).verdict == "lock-contention"
    assert gate(run, file.load(tmp_path / "baseline").runs).result == "passed"


def test_a_baseline_in_format_1_still_judges():
    """Made by `--save-baseline` from examples/straggler.py. Users have such files in their repositories."""
    baseline = file.load(Path(__file__).with_name("format-1.diagnose")).runs
    assert analyze(baseline[0]).verdict == "straggler"
    assert gate(baseline, baseline).result == "passed"
    assert "finding communication-overhead" in failed(gate(pickling(0.6), baseline))
