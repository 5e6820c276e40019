"""Advice on data that many tasks of a graph need, written from made-up recordings."""

from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.advice.sharing.whole import in_one_piece
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Payload, Submission
from diagnose.recording.operations import Operation
from tests.findings.test_advice import NEUTRAL, advice
from tests.support import made_up
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline


def view_of(code, engine="distributed", calls=(), kind="task", sent="dict", items=10_000, item_bytes=10, shares=None):
    """`# send` hands out the work. The collection's `calls` are on the line marked `# build`."""
    run = timeline([back_to_back(40, 1.0)] * 2, shares=shares)
    places = record_source(run, code)
    send, size = places["send"], items * item_bytes
    run.groups[0].place = send
    run.submissions = [Submission(send, "Client" if engine == "distributed" else "compute", 1)]
    run.operations = [Operation(places["build"], call, layers=80) for call in calls]
    run.payloads = [Payload(kind, sent, 80, 80 * size, size, place=send, task="f", shape=f"{items:,} items")]
    for worker in run.workers:
        worker.engine = engine
    return View(run)


def told(view, action="send-once"):
    remedy = Remedy(action, "bytes", view.run.payloads[0].place)
    return tailor(view, made_up.finding(advice=NEUTRAL, remedy=remedy)).advice.splitlines()


@pytest.mark.parametrize(
    ("payload", "scattered"),
    [
        ({}, "Whole(table)"),
        ({"items": 100}, "table"),
        ({"item_bytes": 50_000}, "table"),
        ({"sent": "defaultdict"}, "table"),
    ],
)
def test_only_a_plain_container_of_many_small_items_gets_a_subclass(payload, scattered):
    view = view_of("fs = [c.submit(f, table, k) for k in ks]  # send", **payload)

    assert told(view)[-1] == f"[table] = c.scatter([{scattered}], broadcast=True)"


def test_no_subclass_is_made_of_a_variable_that_may_not_be_the_container():
    code = "A = load()\nB = load()\ndef f(k):\n    return A[k] * B[k]\nfs = [c.submit(f, k) for k in ks]  # send"

    assert told(view_of(code))[1:] == ["[A] = c.scatter([A], broadcast=True)"]


def test_a_result_of_many_items_is_returned_as_a_subclass():
    view = view_of("def f(k):\n    return count(k)  # ending\nc.gather(c.map(f, ks))  # send", kind="result")

    assert in_one_piece(view, view.run.payloads[0]).code == ["class Whole(dict): pass", "return Whole(count(k))"]


def test_local_processes_take_no_container_apart():
    view = view_of("def f(k):\n    return count(k)\ndask.compute(*parts)  # send", "dask", kind="result")

    assert in_one_piece(view, view.run.payloads[0]) is None


@pytest.mark.parametrize(
    ("top", "call", "wrapper"),
    [("", "dask.delayed(f)", "dask.delayed"), ("@delayed\ndef f(mesh, k): ...\n", "f", "delayed")],
)
def test_a_value_of_many_delayed_calls_is_wrapped_once(top, call, wrapper):
    code = f"{top}parts = [{call}(mesh, k) for k in ks]  # build\ncompute(*parts)  # send"

    assert told(view_of(code, calls=["__call__"], sent="Mesh"))[1:] == [f"mesh = {wrapper}(mesh)"]


@pytest.mark.parametrize(
    ("calls", "last_line"),
    [
        (["map_partitions"], "out = rows.map_partitions(f, shared)"),
        (["from_sequence", "map"], "out = rows.map(f, shared)"),
        (["map"], "Then only its name is sent."),  # A column's `map` would pass the handle on as it is.
    ],
)
def test_a_global_of_a_mapped_function_is_passed_only_where_a_handle_is_computed(calls, last_line):
    code = f"""
        MESH = load()
        def f(part):
            return MESH.at(part)
        out = rows.{calls[-1]}(f)  # build
        out.compute()  # send
    """
    assert told(view_of(code, calls=calls, sent="Mesh"))[-1].endswith(last_line)


@pytest.mark.parametrize(("computing", "is_told"), [(0.1, True), (0.9, False)])
def test_threads_are_advised_only_where_copying_outweighs_the_work(computing, is_told):
    shares = {"compute": computing, "serialize": 1 - computing}
    view = view_of("x.compute(scheduler='processes')  # send", "dask", sent="ndarray", items=10**7, shares=shares)

    assert (told(view, "return-less")[-1] == 'x.compute(scheduler="threads")') == is_told


def test_a_compute_that_starts_processes_in_each_pass_is_given_a_pool():
    code = "for day in days:\n    total = dask.compute(*parts, scheduler='processes')  # start"

    *_, pool, line = advice(code, "reuse-workers", api="compute", engine="dask")

    assert pool.startswith("pool = concurrent.futures.ProcessPoolExecutor(2, ")
    assert line == "total = dask.compute(*parts, scheduler='processes', pool=pool)"


def test_results_that_share_steps_are_asked_for_in_one_call():
    code = "out = [each.compute() for each in sums]  # send"

    prose, *lines = advice(code, "keep-results", api="compute", engine="dask")

    assert "computes what they share only once" in prose
    assert "dask.compute(*" in lines[-1]


@pytest.mark.parametrize(("round_trip_s", "words"), [(0.02, "leave out the Manager"), (0.0001, "copy it once")])
def test_a_managers_large_values_are_not_copied_in_every_task(round_trip_s, words):
    view = view_of("def f(maps):\n    return maps[name]  # send", "multiprocessing", kind="proxy", sent="DictProxy")
    view.run.payloads[0].seconds = 80 * round_trip_s

    assert words in told(view, "merge-results")[0]


@pytest.mark.parametrize(
    ("call", "api", "engine"),
    [
        ("submit(look, table, n, scale=3)", "Executor.submit", "futures"),
        ("apply_async(look, (table, n), {'scale': 3})", "Pool.apply_async", "multiprocessing"),
    ],
)
def test_a_task_that_reads_a_shared_value_still_takes_its_keywords(call, api, engine):
    starter = "ProcessPoolExecutor" if engine == "futures" else "Pool"
    code = f"p = {starter}(1)  # start\nout = [p.{call} for n in range(2)]  # send"
    lines = advice(code, "send-once", api=api, engine=engine)[1:]
    scope = {"ProcessPoolExecutor": ThreadPoolExecutor, "Pool": ThreadPool, "table": [5, 7]}
    scope["look"] = lambda table, n, scale=1: table[n] * scale

    exec("\n".join(lines), scope)

    with scope["p"]:
        assert [each.result(30) if engine == "futures" else each.get(30) for each in scope["out"]] == [15, 21]


def test_a_large_value_in_a_pools_dict_of_keywords_is_named():
    code = "p = Pool()  # start\nout = [p.apply_async(look, (n,), {'rows': table}) for n in ns]  # send"

    assert advice(code, "send-once", api="Pool.apply_async")[0].startswith("Send `table` to each worker once")
