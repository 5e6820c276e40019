"""Pools with something beside them: a monitor, a listener, a writer, a Manager or another pool."""

import textwrap

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.command import run_script

pytestmark = pytest.mark.timing

BURN = """
import multiprocessing, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(k * k for k in range(10_000))
"""


def record(folder, source):
    return run_script(folder, BURN + textwrap.dedent(source)).run


def test_a_monitor_is_no_worker(tmp_path):
    source = """
        def watch(done):
            while not done.is_set():
                time.sleep(0.02)
        if __name__ == "__main__":
            done = multiprocessing.Event()
            multiprocessing.Process(target=watch, args=(done,)).start()
            with multiprocessing.Pool(2) as pool:
                pool.map(burn, [0.1] * 32)
            done.set()
    """
    run = record(tmp_path, source)

    assert (len(run.workers), [group.name for group in run.groups]) == (2, ["burn"])


@pytest.mark.light
def test_a_listener_in_the_pool_is_given_a_worker_of_its_own(tmp_path):
    source = """
        def listen(lines):
            while lines.get() is not None:
                pass
        def work(n, lines):
            burn(0.1)
            lines.put(n)
        if __name__ == "__main__":
            with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
                lines = manager.Queue()
                pool.apply_async(listen, (lines,))
                pool.starmap(work, [(n, lines) for n in range(20)])
                lines.put(None)
    """
    run = record(tmp_path, source)
    [alarm] = analyze(run).alarms

    assert (alarm.id, run.text_at(alarm.place)) == ("starvation", "pool.apply_async(listen, (lines,))")
    assert alarm.advice.startswith("Give the pool 3 workers")


@pytest.mark.light
def test_one_slow_writer_holds_up_the_pool_that_feeds_it(tmp_path):
    source = """
        def write(rows):
            while rows.get() is not None:
                time.sleep(0.05)
        def keep(queue):
            global rows
            rows = queue
        def work(n):
            rows.put(n)
        if __name__ == "__main__":
            queue = multiprocessing.Queue(2)
            multiprocessing.Process(target=write, args=(queue,)).start()
            pool = multiprocessing.Pool(2, keep, (queue,))
            pool.map(work, range(40))
            pool.close()
            pool.join()
            queue.put(None)
    """
    run = record(tmp_path, source)
    alarm = analyze(run).alarms[0]

    assert (alarm.title, run.text_at(alarm.place)) == ("The consumer limits the pipeline", "time.sleep(0.05)")


@pytest.mark.light
def test_work_that_a_manager_does_is_not_blamed_on_the_messages(tmp_path):
    source = """
        from multiprocessing.managers import BaseManager
        class Model:
            def predict(self):
                burn(0.04)
        class Shared(BaseManager):
            pass
        Shared.register("Model", Model)
        def score(model):
            model.predict()
        if __name__ == "__main__":
            with Shared() as manager, multiprocessing.Pool(2) as pool:
                pool.map(score, [manager.Model()] * 48)
    """
    run = record(tmp_path, source)
    alarm = analyze(run).alarms[0]

    assert (alarm.title, run.text_at(alarm.place)) == ("The Manager does the work", "model.predict()")
    assert "mostly in `burn`" in alarm.evidence[0]


@pytest.mark.light
def test_a_pool_that_gets_no_task_does_not_hide_the_gil(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        if __name__ == "__main__":
            with multiprocessing.Pool(2), ThreadPoolExecutor(4) as threads:
                list(threads.map(burn, [0.1] * 20))
    """
    assert analyze(record(tmp_path, source)).alarms[0].id == "gil-contention"
