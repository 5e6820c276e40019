"""A run is cut into the steps that its author would recognise, and each is judged alone."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.gate.judge import judge
from diagnose.gate.rules import Rules
from diagnose.gate.thinning import thin
from diagnose.recording import model
from diagnose.recording.place import Place
from diagnose.recording.storage import file
from tests.support.pipelines import Pipeline, line
from tests.support.stored import RECORDINGS
from tests.support.timelines import back_to_back, timeline


def table(run):
    stages = analyze(run).stages
    return [(each.place.line if each.place else each.name, round(each.wall_s), each.verdict) for each in stages]


def alarms(run):
    return [(each.id, each.place.line, each.saving_s) for each in analyze(run).alarms]


def about(seconds):
    return pytest.approx(seconds, rel=0.15)


def test_each_call_and_the_serial_code_between_are_stages():
    run = Pipeline().serial(5, 3).even(10, 20).serial(11, 4).even(12, 30).run()

    assert table(run) == [(5, 3, "healthy"), (10, 20, "healthy"), (11, 4, "healthy"), (12, 30, "healthy")]
    assert [round(stage.efficiency, 1) for stage in analyze(run).stages] == [0, 1, 0, 1]


def test_two_stages_that_lose_time_are_two_findings_each_with_its_own_seconds():
    run = Pipeline().straggling(10, 32).even(11, 28).straggling(12, 40).run()

    assert alarms(run) == [("straggler", 12, about(15)), ("straggler", 10, about(12))]
    assert table(run) == [(10, 32, "straggler"), (11, 28, "healthy"), (12, 40, "straggler")]


@pytest.mark.parametrize(("seconds", "verdict"), [(27, "straggler"), (10, "healthy")])
def test_a_stage_warns_once_it_loses_a_tenth_of_the_run(seconds, verdict):
    run = Pipeline().even(10, 50).straggling(11, seconds).even(12, 50 - seconds).run()

    assert analyze(run).verdict == verdict


def test_one_fault_at_many_lines_is_not_healthy():
    pipeline = Pipeline()
    for number in range(10, 18):
        pipeline.straggling(number, 10)

    assert analyze(pipeline.run()).verdict == "straggler"


@pytest.mark.parametrize("rounds", [4, 200])
def test_two_lines_that_take_turns_in_a_loop_are_two_stages(rounds):
    pipeline = Pipeline()
    for _ in range(rounds):
        pipeline.even(10, 40 / rounds, name="step").serial(11, 1 / rounds).straggling(12, 60 / rounds, name="check")
    run = pipeline.run()

    assert table(run) == [(10, 40, "healthy"), (12, 61, "straggler")]
    assert [stage.calls for stage in analyze(run).stages] == [rounds, rounds]


def test_a_call_that_does_not_wait_keeps_the_time_of_its_tasks():
    run = Pipeline().straggling(10, 40, name="load").even(11, 60, name="fit", at=0.01).run()

    assert table(run) == [(10, 40, "straggler"), (11, 60, "healthy")]


def test_calls_whose_tasks_take_turns_share_the_time_as_their_tasks_do():
    pipeline = Pipeline().call(10, [[(0, 3)]] * 2, name="load").call(11, [[(0, 1)]] * 2, name="fit", at=0.01)
    calls = {key: list(times) for key, times in pipeline.calls.items()}
    for _ in range(24):
        pipeline.call(10, [[(0, 3)]] * 2, name="load").call(11, [[(0, 1)]] * 2, name="fit")
    pipeline.calls = calls

    assert table(pipeline.run()) == [(10, 75, "healthy"), (11, 25, "healthy")]


def test_the_steps_that_share_a_helper_are_a_stage_each():
    run = Pipeline().even(3, 30, via=10).straggling(3, 40, via=11).even(3, 15, via=12).even(3, 15, via=12).run()

    assert table(run) == [(10, 30, "healthy"), (11, 40, "straggler"), (12, 30, "healthy")]
    assert [stage.calls for stage in analyze(run).stages] == [1, 1, 2]
    assert alarms(run) == [("straggler", 3, about(15))]


def test_a_function_of_several_steps_keeps_them_whoever_calls_it():
    pipeline = Pipeline()
    for caller in (10, 11):
        pipeline.even(3, 20, via=caller).even(4, 30, via=caller)

    assert table(pipeline.run()) == [(3, 40, "healthy"), (4, 60, "healthy")]


def test_evidence_from_one_stage_says_so():
    [finding] = analyze(Pipeline().even(10, 60).straggling(11, 40).run()).findings

    assert finding.evidence[-1] == "These figures are for the stage at job.py:11."


def test_a_long_serial_step_between_two_calls_is_named_in_its_stage():
    run = Pipeline().even(10, 35).serial(11, 30).even(12, 35).run()

    assert alarms(run) == [("starvation", 11, about(15))]
    assert table(run) == [(10, 35, "healthy"), (11, 30, "starvation"), (12, 35, "healthy")]


def test_reading_and_writing_alone_are_not_credited_with_each_others_seconds():
    findings = analyze(Pipeline().serial(9, 50).even(10, 20).serial(11, 30).run()).findings

    assert [(each.place.line, each.saving_s) for each in findings] == [(9, about(25)), (11, about(15))]


def test_one_cause_at_one_line_is_one_finding_however_many_stages_it_hurts():
    run = Pipeline().even(10, 40).even(11, 60).run()
    locked = timeline([back_to_back(100, 1.0)] * 2, shares={"compute": 0.5, "lock_wait": 0.5})
    run.workers, run.processes = locked.workers, locked.processes

    [finding] = analyze(run).findings
    assert (finding.id, finding.stages, finding.saving_s) == ("lock-contention", [1, 0], about(50))


def test_a_search_that_refits_alone_does_not_starve_its_workers():
    run = Pipeline().even(10, 40).serial(10, 60).run()
    [refit] = run.threads[0].samples
    run.frames.append(Place("/env/site-packages/sklearn/search.py", 900, "fit"))
    run.stacks[refit.stack].append(len(run.frames) - 1)
    run.threads[0].samples.append(model.Sample(refit.stack, "queue_wait", 40.0))

    assert (analyze(run).findings, table(run)) == ([], [(10, 100, "healthy")])


@pytest.mark.parametrize(("unpacking", "verdict"), [(0.9, "healthy"), (0.05, "io-bound")])
def test_tasks_that_wait_for_a_librarys_threads_are_held_up_by_storage_only_if_those_idle(unpacking, verdict):
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.1, "io": 0.9})
    [helper] = timeline([[(0, 40)]], shares={"compute": unpacking, "queue_wait": 1 - unpacking}).workers
    for worker in run.workers:
        worker.samples[1].evidence, worker.samples[1].when = (0, "io", "lock"), worker.ledger.buckets["io"]
        run.threads.append(model.Thread("store", worker.process, "other", 0, 40, helper.ledger))

    assert analyze(run).verdict == verdict


def test_a_cluster_whose_client_is_out_of_sight_is_cut_by_its_tasks():
    run = Pipeline().even(10, 60, name="load").serial(11, 0.1).straggling(12, 40, name="fit").run()
    run.job.mode, run.submissions, run.threads = "attach", [], []

    assert table(run) == [("load", 60, "healthy"), ("fit", 40, "straggler")]


def test_healthy_never_stands_above_a_large_saving():
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.55, "io": 0.45})
    diagnosis = analyze(run)

    assert diagnosis.findings[0].id == "io-bound"
    assert diagnosis.verdict != "healthy" or diagnosis.findings[0].saving_s is None


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_the_stages_of_a_released_recording_fill_it(path):
    diagnosis = analyze(file.load(path).runs[-1])

    assert sum(stage.wall_s for stage in diagnosis.stages) == pytest.approx(diagnosis.run.job.wall_s)
    assert {each.id for each in diagnosis.alarms[:1]} <= {stage.verdict for stage in diagnosis.stages}


@pytest.mark.parametrize("kept", [lambda run: run, thin], ids=["whole", "thinned"])
def test_the_gate_names_the_slower_stage_although_its_line_has_moved_and_changed(kept):
    before = Pipeline().even(10, 10).even(11, 10, code="b = pool.map(fit, parts)").even(12, 10)
    after = Pipeline(moved=1).even(10, 10).even(11, 40, code="b = pool.map(fit, parts, 1)").even(12, 10)

    gate = judge([analyze(after.run())], Rules(), [analyze(kept(before.run()))])

    [check] = [check for check in gate.checks if check.name == "stage"]
    assert (gate.result, check.place, gate.reasons[1]) == ("failed", line(12), check.text)
    assert check.text.startswith("The stage at job.py:12 (`b = pool.map(fit, parts, 1)`) got slower: +")
    rows = {row.name: (row.before, row.after) for row in gate.changes if row.name.startswith("stage")}
    assert rows["stage at job.py:13"] == (about(10), about(10))
