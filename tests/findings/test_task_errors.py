"""Tasks that raise while the job goes on."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.timeline.windows.window import window
from diagnose.recording.model import TaskErrors
from diagnose.recording.storage import file
from tests.support.command import RECORDING, run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

TASK = """
import concurrent.futures as cf, multiprocessing as mp, multiprocessing.pool, time

def convert(n):
    time.sleep(0.003)
    return {}[f"private-{n}"]

if __name__ == "__main__":
"""
WITH_EXECUTOR = "    with cf.{}PoolExecutor(2) as pool:\n        kept = [pool.submit(convert, n) for n in range(150)]\n"
WITH_POOL = """    with mp.pool.{}Pool(2) as pool:
        kept = [pool.apply_async(convert, (n,)) for n in range(150)]
        [each.wait() for each in kept]
"""
WITH_CLUSTER = """    from distributed import Client, wait
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None, silence_logs=50) as client:
        wait(kept := client.map(convert, range(150)))
"""
JOBS = {
    "processes": (WITH_EXECUTOR.format("Process"), "for future in futures: future.result()"),
    "threads": (WITH_EXECUTOR.format("Thread"), "for future in futures: future.result()"),
    "pool": (WITH_POOL.format(""), "for result in results: result.get()"),
    "thread pool": (WITH_POOL.format("Thread"), "for result in results: result.get()"),
    "cluster": (WITH_CLUSTER, "client.gather(futures)"),
}


def errors_in(report):
    return [finding for finding in report["findings"] if finding["id"] == "task-errors"]


@pytest.mark.jobs
@pytest.mark.parametrize("engine", JOBS)
def test_errors_that_nobody_asks_for_are_counted_at_their_line_without_their_message(tmp_path, engine):
    source, code = JOBS[engine]
    result = run_script(tmp_path, TASK + source)

    [finding] = errors_in(result.json)
    assert (result.status, result.json["verdict"], finding["location"]["function"]) == (0, "task-errors", "convert")
    assert finding["evidence"][0] == "150 of 150 `convert` tasks raised `KeyError` at this line."
    assert finding["advice"].endswith(code)
    assert "private-1" not in repr(file.load(tmp_path / RECORDING))


@pytest.mark.jobs
def test_an_error_that_ends_the_job_is_left_to_its_traceback(tmp_path):
    result = run_script(tmp_path, TASK + WITH_EXECUTOR.format("Process") + "    kept[0].result()\n")

    assert (result.status, errors_in(result.json)) == (1, [])


@pytest.mark.jobs
def test_wrong_arguments_point_at_the_call_and_thousands_of_errors_are_all_counted(tmp_path):
    source = TASK + WITH_EXECUTOR.format("Thread").replace("convert, n", "convert").replace("150", "5_000")
    [finding] = errors_in(run_script(tmp_path, source).json)

    assert finding["evidence"][0].startswith("5,000 of 5,000 `convert` tasks raised `TypeError`, outside your own code")
    assert finding["location"]["function"] != "convert"


def run_with_errors(failed, after=""):
    run = timeline([back_to_back(20, 1.0)] * 2)
    source = f"def work(n):\n    return 1 / n  # raise\nfutures = [pool.submit(work, 0)]  # call\n{after}"
    places = record_source(run, source)
    [group] = run.groups
    run.job.exit_code, run.job.ended_by = 0, "exit"
    group.place = places["call"]
    run.task_errors = [TaskErrors(group.name, "ZeroDivisionError", places["raise"], failed, float(failed))]
    return run


@pytest.mark.parametrize(
    ("failed", "after", "severity"),
    [
        (40, "", "critical"),
        (3, "", "note"),
        (40, "wait(futures)  # seen\n", "critical"),
        (40, "try:\n    futures[0].result()  # seen\nexcept ZeroDivisionError:\n    pass\n", "note"),
        (40, "bad = [each for each in futures if each.exception()]  # seen\n", "note"),
        (40, "report(futures)\n", "note"),
        (40, "helpers.report(futures)  # seen\n", "note"),
    ],
)
def test_it_is_critical_only_where_nearly_all_fail_and_the_script_does_not_look(failed, after, severity):
    [finding] = analyze(run_with_errors(failed, after)).findings

    assert (finding.id, finding.severity) == ("task-errors", severity)


def test_a_job_that_was_cut_short_might_still_have_asked_for_its_results():
    run = run_with_errors(40)
    run.job.exit_code, run.job.ended_by = 124, "timeout"

    assert [(finding.id, finding.severity) for finding in analyze(run).findings] == [("task-errors", "note")]


@pytest.mark.jobs
def test_a_window_holds_only_its_own_errors(tmp_path):
    run_script(tmp_path, TASK + WITH_EXECUTOR.format("Thread") + "    time.sleep(1.5)\n")
    run = file.load(tmp_path / RECORDING).runs[0]
    split = run.job.wall_s - 0.75

    parts = window(run, 0, split), window(run, split, run.job.wall_s)
    assert [each.count for part in parts for each in part.task_errors] == [150, 0]
