"""Advice to send tasks in batches is run word for word, and must compute what the line did."""

from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from distributed import Client

from tests.findings.test_advice import advice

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
