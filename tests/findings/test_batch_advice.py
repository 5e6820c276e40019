"""Advice to send tasks in batches is run word for word, and must compute what the line did."""

from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import dask
import pytest
from distributed import Client

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Submission, TaskGroup
from diagnose.recording.operations import Operation
from tests.findings.test_advice import NEUTRAL, advice
from tests.support import made_up
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

SCALED = [0, 3, 6, 9, 12]


def scale(number, factor=1):
    return number * factor


def followed(lines, **names):
    scope = {"numbers": range(5), "scale": scale, **names}
    exec("\n".join(lines), scope)
    return scope


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=1, dashboard_address="127.0.0.1:0", set_as_default=False) as client:
        yield client


def test_batches_by_hand_compute_the_same():
    code = "for n in numbers:\n    pending.append(workers.submit(pow, n, 2))  # send"
    lines = advice(code, "batch", 2, api="Executor.submit", engine="futures")[1:]
    scope = {"numbers": range(5), "workers": type("Inline", (), {"submit": staticmethod(lambda f, batch: f(batch))})}
    exec("\n".join(lines), scope)
    assert scope["pending"] == [[0, 1], [4, 9], [16]]


def test_batches_by_hand_still_call_back_with_each_result():
    code = "for n in numbers:\n    workers.apply_async(pow, (n, 2), callback=seen.append, error_callback=fail)  # send"
    lines = advice(code, "batch", 2, api="Pool.apply_async")[1:]
    with ThreadPool(1) as workers:
        scope = {"numbers": range(5), "workers": workers, "seen": [], "fail": print}
        exec("\n".join(lines), scope)
        scope["pending"][-1].get(30)
    assert scope["seen"] == [0, 1, 4, 9, 16]
    assert "error_callback=fail" in lines[-1]


@pytest.mark.parametrize(
    "arguments", ["(n, 3)", "args=(n,), kwds={'factor': 3}", "(n,), {'factor': 3}", "rows[n]", "[n, factor]"]
)
def test_every_way_to_give_a_pool_the_arguments_is_kept(arguments):
    code = f"for n in numbers:\n    workers.apply_async(scale, {arguments})  # send"
    lines = advice(code, "batch", 2, api="Pool.apply_async")[1:]

    with ThreadPool(1) as workers:
        scope = followed(lines, workers=workers, factor=3, rows=[(n, 3) for n in range(5)])

        assert [result for each in scope["pending"] for result in each.get(30)] == SCALED


def test_an_executors_results_still_come_one_by_one():
    code = "with ThreadPoolExecutor() as e:\n    out = list(e.map(scale, numbers, [3] * 5, timeout=30))  # send"
    prose, *lines = advice(code, "batch", 2, api="Executor.map", engine="futures", is_api_in_remedy=False)

    with ThreadPoolExecutor(1) as executor:
        assert followed(lines, e=executor)["out"] == SCALED
    assert "timeout=30" in lines[-1]
    assert "is then a list" not in prose


@pytest.mark.jobs
def test_a_clusters_map_keeps_its_keywords_and_its_results(client):
    code = "out = c.gather(c.map(scale, numbers, factor=three, key='scaled', pure=False))  # send"
    lines = advice(code, "batch", 2, api="Client", engine="distributed")[1:]

    assert followed(lines, c=client, three=client.submit(int, "3"))["out"] == SCALED
    assert "pure=False" in lines[-1]


@pytest.mark.jobs
def test_futures_that_are_fetched_elsewhere_are_said_to_hold_lists(client):
    prose, *lines = advice("out = c.map(scale, numbers)  # send", "batch", 2, api="Client", engine="distributed")

    assert client.gather(followed(lines, c=client)["out"]) == [[0, 1], [2, 3], [4]]
    assert "Each result is then a list" in prose


@pytest.mark.jobs
@pytest.mark.parametrize("factor", ["three", "factor=three"])
def test_a_future_that_every_task_is_given_still_arrives_as_its_value(client, factor):
    code = f"out = [c.submit(scale, n, {factor}) for n in numbers]  # send"
    lines = advice(code, "batch", 2, api="Client", engine="distributed")[1:]

    scope = followed(lines, c=client, three=client.submit(int, "3"))

    assert client.gather(scope["pending"]) == [[0, 3], [6, 9], [12]]


@pytest.mark.parametrize(
    ("code", "results"),
    [
        ("out = [e.submit(scale, n, 3) for n in numbers if n % 2]  # send", [3, 9]),
        ("out = [e.submit(scale, n, k) for k in (1, 10) for n in numbers if n > 2]  # send", [3, 4, 30, 40]),
        ("out = [e.submit(n.bit_length) for n in numbers]  # send", [0, 1, 2, 2, 3]),
    ],
)
def test_a_comprehension_keeps_its_conditions_and_its_outer_loops(code, results):
    lines = advice(code, "batch", 2, api="Executor.submit", engine="futures")[1:]

    with ThreadPoolExecutor(1) as executor:
        assert [each for batch in followed(lines, e=executor)["pending"] for each in batch.result()] == results


@pytest.mark.parametrize(
    ("loop", "results"),
    [
        ("for n in numbers:\n    k = 2 * n\n    ", [0, 2, 8, 18, 32]),
        ("for k in (1, 10):\n    for n in (2, 3):\n        ", [2, 3, 20, 30]),
    ],
)
def test_arguments_that_loops_work_out_are_collected_in_them(loop, results):
    code = f"{loop}e.submit(scale, k, n)  # send"
    definition, above, inside, *below = advice(code, "batch", 2, api="Executor.submit", engine="futures")[1:]

    with ThreadPoolExecutor(1) as executor:
        pending = followed([definition, above, loop + inside, *below], e=executor)["pending"]

        assert [each for batch in pending for each in batch.result()] == results


def small_tasks(code, *groups):
    """A cluster's run of tiny tasks. Each group is a name, a count, and the names of its inputs."""
    run = timeline([back_to_back(40, 1.0)] * 2)
    place = record_source(run, code)["send"]
    run.groups = [TaskGroup(name, n, 0.1, items=n, place=place, depends_on=needs) for name, n, needs in groups]
    run.tasks, run.submissions = [], [Submission(place, "Client", 1)]
    run.operations = [Operation(place, "__call__", layers=4_000)] if "delayed" in code else []
    for worker in run.workers:
        worker.engine = "distributed"
    remedy = Remedy("larger-chunks" if "delayed" in code else "batch", "dispatch", place, 2)
    return tailor(View(run), made_up.finding(advice=NEUTRAL, remedy=remedy)).advice.splitlines()


def test_delayed_calls_that_share_an_input_are_batched():
    code = "parts = [dask.delayed(scale)(n, factor=three, pure=True) for n in numbers]  # send"
    lines = small_tasks(code, ("scale", 4_000, ["int"]), ("int", 1, []))[1:]

    pending = followed(lines, dask=dask, three=dask.delayed(int)("3"))["pending"]

    assert dask.compute(*pending, scheduler="sync") == ([0, 3], [6, 9], [12])


def test_a_decorated_function_is_to_lose_its_decorator():
    code = "@delayed\ndef scale(n): ...\nparts = [scale(n) for n in numbers]  # send"

    assert "take `@delayed` off `scale`" in small_tasks(code, ("scale", 4_000, []))[0]


def test_small_steps_that_follow_each_other_are_joined():
    [prose] = small_tasks("out = c.map(clean, rows)  # send", ("clean", 2_000, ["load"]), ("load", 2_000, []))

    assert prose.startswith("Each item goes through `load` and `clean`")


def test_the_tasks_of_a_reduction_are_not_cut_into_batches():
    code = "level = [delayed(add)(a, b) for a, b in pairs]  # send"

    assert small_tasks(code, ("add", 4_000, ["add"])) == [NEUTRAL]


@pytest.mark.timing
def test_tasks_that_are_sent_singly_with_a_shared_future_have_no_chunks_to_enlarge(tmp_path):
    source = """
        from distributed import Client

        def look(table, x):
            return table[x % 10]

        if __name__ == "__main__":
            with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
                table = client.submit(list, range(10))
                client.gather([client.submit(look, table, x) for x in range(2_000)])
    """
    finding = run_script(tmp_path, source).json["findings"][0]

    assert finding["id"] == "scheduler-overhead"
    assert "client.submit(look_batch, batch, table)" in finding["advice"]
