"""Faults that one run of a real job shows, each beside a look-alike that is sound."""

import pytest
from msgspec.structs import replace

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.resources import communication_overhead, gil_contention
from diagnose.analyzers.graphs.building import grown_by_loop, many_small_graphs
from diagnose.analyzers.graphs.repeats.rereads import recomputed
from diagnose.analyzers.graphs.resizing import resize
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips import joined_at_once, left_without_workers
from diagnose.recording.model import Host
from tests.support import made_up
from tests.support.command import run_script
from tests.support.skips import skip_before_dask

pytestmark = pytest.mark.jobs


def on_two_cores(run):
    return View(replace(run, hosts=[Host(run.hosts[0].name, 2)]))


@pytest.mark.parametrize(("first", "is_alike"), [("pass", True), ("np.random.seed(os.getpid())", False)])
def test_forked_workers_that_draw_the_same_numbers_get_a_note(tmp_path, first, is_alike):
    script = f"""
        import multiprocessing, os, time
        import numpy as np

        def draw(results):
            {first}
            first = np.random.rand()
            while time.thread_time() < 0.7:
                noise = np.random.randn(300, 300)
            results.put(first)

        np.random.seed(0)
        fork = multiprocessing.get_context("fork")
        results = fork.Queue()
        for _ in range(2):
            fork.Process(target=draw, args=(results,)).start()
        print(results.get() == results.get())
    """
    result = run_script(tmp_path, script)

    notes = [each for each in result.json["findings"] if "random numbers" in each["title"]]
    assert result.stdout == f"{is_alike}\n"
    assert [each["advice"].splitlines()[-1] for each in notes] == ["noise = rng.standard_normal((300, 300))"] * is_alike


def test_a_list_of_numpys_numbers_is_to_be_returned_as_an_array(tmp_path):
    script = """
        from multiprocessing import Pool
        import numpy as np

        def halves(values):
            return [value / 2 for value in values]

        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(halves, np.ones((40, 20_000)), chunksize=1)
    """
    first, *_ = run_script(tmp_path, script).json["findings"]

    assert "`float64`" in first["advice"]
    assert first["advice"].endswith("return np.array([value / 2 for value in values])")


def test_the_large_items_of_a_producer_are_not_taken_for_results(tmp_path):
    script = """
        from multiprocessing import Process, Queue

        def produce(frames):
            for _ in range(150):
                frames.put(bytes(6_000_000))
            frames.put(None)

        def consume(frames):
            while frames.get():
                pass

        if __name__ == "__main__":
            frames = Queue(4)
            for step in (produce, consume):
                Process(target=step, args=(frames,)).start()
    """
    view = on_two_cores(run_script(tmp_path, script).run)

    [finding] = communication_overhead.find(view)
    assert finding.remedy.action == "share-buffers"


@pytest.mark.parametrize(("scheduler", "is_found"), [("synchronous", True), ("threads", False)])
def test_the_synchronous_scheduler_is_named(tmp_path, scheduler, is_found):
    script = f"""
        import time, dask
        dask.config.set(scheduler="{scheduler}")
        dask.compute(*[dask.delayed(time.sleep)(0.2) for _ in range(5)])
    """
    slip = left_without_workers(on_two_cores(run_script(tmp_path, script).run))

    assert (slip and slip.remedy.place.line) == (3 if is_found else None)


def test_threads_that_are_joined_at_once_are_named_though_their_ends_blur(tmp_path):
    script = """
        import threading, time

        def wait():
            time.sleep(0.3)

        for _ in range(6):
            thread = threading.Thread(target=wait)
            thread.start()
            thread.join()
    """
    view = on_two_cores(run_script(tmp_path, script).run)
    view.peak_lanes = 2

    assert joined_at_once(view).remedy.place.line == 9


def test_a_loop_that_sets_row_after_row_is_blamed_and_not_the_chunks(tmp_path):
    script = """
        import dask.array as da
        grid = da.zeros((100, 100), chunks=50)
        for row in range(100):
            grid[row, :] = row
        grid.sum().compute()
    """
    cause = grown_by_loop(View(run_script(tmp_path, script).run))

    assert (cause.fix.remedy.place.line, cause.fix.advice[:40]) == (4, "Set all the positions in one assignment,")


def test_a_source_keeps_its_size_when_a_filter_is_moved_into_it(tmp_path):
    skip_before_dask((2025, 1), "this Dask has no optimizer that moves filters")
    script = """
        import dask
        table = dask.datasets.timeseries("2000-01-01", "2000-01-03", freq="10s", seed=1)
        table[table.name == "Alice"].x.mean().compute()
    """
    source, *_ = run_script(tmp_path, script).run.operations

    assert source.output.max_rows == 8_640


def test_a_payload_that_grows_bit_by_bit_is_described_as_it_became(tmp_path):
    script = """
        from multiprocessing import Pool

        class Model:
            def __init__(self):
                self.history = []

            def step(self, _):
                pass

        if __name__ == "__main__":
            model = Model()
            with Pool(1) as pool:
                for _ in range(40):
                    model.history.append(bytes(20_000))
                    pool.map(model.step, [0])
    """
    run = run_script(tmp_path, script).run

    [payload] = [each for each in run.payloads if each.kind == "task"]
    assert (payload.part, int(payload.part_shape.split()[0]) >= 20) == ("history", True)
    assert not [each for each in analyze(run).findings if each.id == "memory-growth"]


def test_the_array_that_a_loop_carries_is_the_one_to_keep(tmp_path):
    script = """
        import dask.array as da
        x = da.random.default_rng(0).normal(size=(2_000, 1_000), chunks=(500, 1_000))
        for _ in range(6):
            x = x - x.mean(axis=0) / 2
            print(abs(x.mean(axis=0)).max().compute())
    """
    view = View(run_script(tmp_path, script).run)

    assert recomputed(view, view.repeats).fix.code.endswith("x = x.persist()")


def test_a_worker_whose_last_task_held_the_gil_throughout_still_tells_where(tmp_path):
    script = r"""
        import re, time
        from multiprocessing import Pool

        def check(length):
            return bool(re.match(r"(a+)+$", "a" * length + "!"))

        if __name__ == "__main__":
            began = time.thread_time()
            check(22)
            length = 22 + int(3 / (time.thread_time() - began)).bit_length()  # For 3 to 6 s.
            with Pool(2) as pool:
                pool.map(check, [1] * 50 + [length], chunksize=1)
    """
    run = run_script(tmp_path, script).run

    sampled_s = sum(each.seconds for worker in run.workers for each in worker.samples if each.state != "queue_wait")
    assert sampled_s > 0.3 * max(task.end - task.start for task in run.tasks)


def test_a_task_that_is_tried_again_is_no_repeat(tmp_path):
    script = """
        import os, time
        from distributed import Client, Reschedule

        def flaky(n):
            time.sleep(0.05)
            if not os.path.exists(f"{n}.tried"):
                open(f"{n}.tried", "w").close()
                raise Reschedule if n % 2 else OSError
            return n

        with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as client:
            print(sum(client.gather(client.map(flaky, range(10), retries=1))))
    """
    result = run_script(tmp_path, script)

    assert (result.stdout, len(result.run.tasks)) == ("45\n", 20)
    assert View(result.run).repeats == []


@pytest.mark.parametrize(("step", "is_told"), [("b - b.mean()", True), ("b - b.mean(axis=1, keepdims=True)", False)])
def test_other_chunks_come_with_a_warning_where_a_step_sees_one_at_a_time(tmp_path, step, is_told):
    script = f"""
        import dask.array as da
        x = da.ones((100, 10), chunks=(5, 10))
        x.map_blocks(lambda b: {step}).compute()
    """
    fix = resize(View(run_script(tmp_path, script).run), 0, 4)

    assert ("Check the result: `map_blocks`" in fix.prose) == is_told


@pytest.mark.parametrize(("pause", "is_found"), [("pass", True), ("time.sleep(0.02)", False)])
def test_a_main_thread_that_spins_beside_threads_that_sleep_is_named(tmp_path, pause, is_found):
    script = f"""
        import time
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(2) as executor:
            last = [executor.submit(time.sleep, 0.001) for _ in range(600)][-1]
            while not last.done():
                {pause}
    """
    titles = [each.title for each in gil_contention.find(View(run_script(tmp_path, script).run))]

    assert ("The main thread spins while it waits" in titles) == is_found


def test_a_global_that_is_sent_with_a_function_is_what_the_payload_names(tmp_path):
    script = """
        from distributed import Client

        TABLE = {str(n): n for n in range(20_000)}

        def look(key):
            return TABLE[key]

        with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as client:
            client.submit(look, "1").result()
    """
    payload = max(run_script(tmp_path, script).run.payloads, key=lambda each: each.total_bytes)

    assert (payload.type_name, payload.shape) == ("dict", "20,000 items")


@pytest.mark.parametrize(("chunks", "is_the_loop"), [(50, True), (2, False)])
def test_a_loop_of_small_graphs_is_blamed_before_their_chunks(tmp_path, chunks, is_the_loop):
    script = f"""
        import dask.array as da
        grid = da.random.default_rng(0).random((100, 100), chunks={chunks})
        for row in range(20):
            float(grid[row].sum())
    """
    cause = many_small_graphs(View(run_script(tmp_path, script).run))

    assert (cause and cause.fix.remedy.place.line) == (4 if is_the_loop else None)


def test_one_delayed_call_is_not_told_of_chunks(tmp_path):
    script = """
        import dask
        def fit_all(items):
            return sum(items)
        lazy = dask.delayed(fit_all)(range(3_000_000))
        lazy.compute()
    """
    view = View(run_script(tmp_path, script).run)

    finding = tailor(view, made_up.finding(remedy=Remedy("more-pieces", "rounds", view.main_place, 8)))

    assert (finding.place.line, finding.advice[:34]) == (4, "Each call of `fit_all` is one task")


def test_an_array_of_integers_is_told_from_one_of_floats(tmp_path):
    script = """
        import time
        import numpy as np
        def work(links, weights):
            while time.process_time() < 2:
                links @ links
        work(np.ones((99, 99), dtype="u1"), np.ones(5))
    """
    kinds = {each.name: each.type for each in run_script(tmp_path, script).run.containers}

    assert kinds == {"links": "2-d array of integers", "weights": "1-d array"}
