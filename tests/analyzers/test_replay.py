"""What the replay must not be fooled by: holes in a run, and tasks that were not kept."""

import pytest
from msgspec.structs import replace

from diagnose import load
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.replay import plan
from diagnose.recording.model import Payload
from tests.support.made_up import series
from tests.support.stored import FOLDER
from tests.support.timelines import SUBMIT, back_to_back, timeline

AROUND_A_HOLE = [back_to_back(5, 1.0) + back_to_back(5, 1.0, start=35)] * 2


def test_a_hole_that_nothing_explains_is_the_replay_s_error():
    diagnosis = analyze(timeline(AROUND_A_HOLE))

    assert diagnosis.replay_error == pytest.approx(30 / 40, abs=0.02)
    assert (diagnosis.verdict, diagnosis.what_if, diagnosis.sizing) == ("inconclusive", [], None)


def test_the_same_hole_is_modelled_if_the_driver_works_in_it():
    diagnosis = analyze(timeline(AROUND_A_HOLE, driver=[(5, 35, {"compute": 1.0})]))

    assert diagnosis.replay_error < 0.01
    assert diagnosis.findings[0].saving_s == pytest.approx(15, rel=0.05)


@pytest.mark.parametrize(
    ("count", "kept"),
    [(4_000, lambda n: True), (8_000, lambda n: True), (8_000, lambda n: n < 5_000 or n % 50 == 0)],
    ids=["few", "many", "thinned"],
)
def test_repeated_work_ranks_alike_however_many_tasks_were_kept(count, kept):
    run = timeline([back_to_back(count // 2, 80 / count)] * 2)
    for number, task in enumerate(run.tasks):
        task.key = number % (count * 3 // 4)
    run.tasks = [task for number, task in enumerate(run.tasks) if kept(number)]

    [finding] = analyze(run).findings
    assert (finding.id, finding.severity) == ("repeated-work", "warning")
    assert finding.saving_s == pytest.approx(10, rel=0.05)


def straggler(count):
    """Three lanes end after 30 s. The fourth begins a task of 27 s halfway."""
    short = back_to_back(count * 2 // 7, 105 / count)
    return timeline([short, short, short, [*short[: len(short) // 2], (15, 42)]])


def hotspot(count):
    """One worker has 400 s of tasks waiting, and the other three 40 s each. All are long enough to be moved."""
    each = 520 / count
    run = timeline([back_to_back(round(seconds / each), each) for seconds in (400, 40, 40, 40)])
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": series([20 * run.bucket_s] * int(400 / run.bucket_s))}
    return run


def repeated_work(count):
    run = timeline([back_to_back(count // 2, 80 / count)] * 2)
    for number, task in enumerate(run.tasks):
        task.key = number % (count * 3 // 4)
    return run


def test_rounds_that_each_end_in_a_straggler_are_replayed_from_a_sample():
    starts = [0.0, 4.0, 8.0, 12.0]
    tiny = [[task for start in starts for task in back_to_back(2_000, 0.0005, start)] for _ in range(2)]
    run = timeline([tiny[0] + [(start + 1, start + 3.999) for start in starts], tiny[1]], submitted=starts)

    diagnosis = analyze(sampled(run))

    assert diagnosis.replay_error < 0.05
    assert diagnosis.findings[0].saving_s == pytest.approx(4, rel=0.05)  # Each long task starts 1 s sooner.
    assert "where a typical one takes 500 microseconds" in diagnosis.findings[0].evidence[0]


def sampled(run):
    """As a recording keeps many tasks: the first, the longest, and a weighted sample of the rest."""
    first, rest = run.tasks[:1_000], run.tasks[1_000:]
    for task in rest[::25]:
        task.weight = 25
    run.tasks = first + [task for task in rest if task.weight > 1 or task.end - task.start > 1]
    return run


@pytest.mark.parametrize(
    ("job", "verdict", "severity", "saving_s"),
    [
        (straggler, "straggler", "warning", 42 - 132 / 4),
        (hotspot, "single-worker-hotspot", "critical", 400 - 520 / 4),
        (repeated_work, "repeated-work", "warning", 10),
    ],
)
def test_a_job_ranks_alike_at_3_000_and_30_000_tasks(job, verdict, severity, saving_s):
    for run in (job(3_000), job(30_000), sampled(job(30_000))):
        diagnosis = analyze(run)

        assert (diagnosis.verdict, diagnosis.findings[0].severity) == (verdict, severity)
        assert diagnosis.findings[0].saving_s == pytest.approx(saving_s, rel=0.05)


@pytest.mark.parametrize("name", ["straggler", "single_worker_hotspot", "repeated_work"])
def test_a_real_run_ranks_alike_when_replayed_from_its_sums(monkeypatch, name):
    singly = load(FOLDER / f"{name}.diagnose").findings[0]
    monkeypatch.setattr(plan, "MAX_STEPS", 0)
    summed = load(FOLDER / f"{name}.diagnose").findings[0]

    assert (summed.id, summed.severity) == (singly.id, singly.severity)
    assert summed.saving_s == pytest.approx(singly.saving_s, rel=0.05)


@pytest.mark.parametrize("count", [2_048, 8_192])
def test_waiting_for_each_result_ranks_alike_among_few_and_many_tasks(count):
    each = 40 / count
    lanes = [back_to_back(count // 2, each, start=lane * each, every=2 * each) for lane in range(2)]

    finding = analyze(timeline(lanes, submitted=[number * each for number in range(count)])).findings[0]
    assert (finding.id, finding.severity) == ("starvation", "critical")


@pytest.mark.parametrize(("chain", "on_2", "on_4"), [(3, 12, 6), (12, 12, 12), (24, 24, 24)])
def test_chains_that_one_worker_ran_in_turn_are_predicted_side_by_side(chain, on_2, on_4):
    run = timeline([back_to_back(24, 1.0)])
    for number, task in enumerate(run.tasks):
        task.key, task.needs = number, [number - 1] if number % chain else []

    predicted = {point.workers: point.wall_s for point in analyze(run).what_if}

    assert (predicted[2], predicted[4]) == pytest.approx((on_2, on_4), rel=0.05)


def test_large_messages_that_take_turns_in_one_pipe_get_a_saving():
    """The feeder is busy for half of the time, and waits for a lane to read for the rest."""
    lanes = [back_to_back(400, 0.001, start=0.05 * lane, every=0.1) for lane in range(2)]
    run = timeline(lanes, feeder=[(0, 39.9, {"transfer": 0.55})])
    run.payloads = [Payload("task", "ndarray", 800, 800 * 16_000_000, seconds=5, place=SUBMIT, repeats=799)]

    finding = analyze(run).findings[0]

    assert (finding.id, finding.saving_s) == ("communication-overhead", pytest.approx(38, rel=0.05))


def test_tasks_that_are_not_repeated_are_not_handed_out_either():
    run = timeline([back_to_back(2_000, 0.001, every=0.005)] * 2)
    for number, task in enumerate(run.tasks):
        task.key = number % 400

    [finding] = [finding for finding in analyze(run).findings if finding.id == "repeated-work"]

    assert finding.saving_s == pytest.approx(9, rel=0.1)


def test_more_workers_do_not_shorten_the_starts_of_pools():
    diagnosis = load(FOLDER / "startup_overhead.diagnose")

    assert diagnosis.what_if[-1].wall_s > 0.7 * diagnosis.job.wall_s


def test_more_workers_gain_nothing_once_their_manager_is_busy_all_the_time():
    run = timeline([back_to_back(40, 1.0)] * 2, cores=4)
    busy = series([0.4 * run.bucket_s] * round(40 / run.bucket_s))
    run.processes.append(replace(run.processes[0], pid=200, role="manager", cpu=busy, cpu_s=16.0))

    diagnosis = analyze(run)

    assert diagnosis.what_if[-1].wall_s == pytest.approx(16, rel=0.05)
    assert "Manager" in diagnosis.sizing.limit


def test_a_line_is_not_credited_with_the_overheads_of_its_tasks():
    [line] = load(FOLDER / "startup_overhead.diagnose").hot_lines

    assert line.gain_if_free_s == pytest.approx(line.time_s, rel=0.2)


def test_a_driver_with_two_busy_threads_is_not_alone_for_longer_than_the_job():
    diagnosis = load(FOLDER / "starvation.diagnose")

    alone_s = float(diagnosis.findings[0].evidence[0].removeprefix("The main process spent ").split()[0])

    assert 0.9 * diagnosis.job.wall_s < alone_s <= diagnosis.job.wall_s
