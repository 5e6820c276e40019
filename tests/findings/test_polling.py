"""Real jobs that ask a queue whether it is empty, in place of waiting for it."""

import os

import pytest

from tests.support.command import run_script

pytestmark = pytest.mark.timing

SLEEPING = """
    import time
    from multiprocessing import Process, Queue
    def worker(inbox, outbox):
        while True:
            if inbox.empty():
                time.sleep(0.25)
                continue
            if inbox.get() is None:
                break
            outbox.put(sum(range(300_000)))
    if __name__ == "__main__":
        inbox, outbox = Queue(), Queue()
        child = Process(target=worker, args=(inbox, outbox))
        child.start()
        for step in range(12):
            time.sleep(0.01)
            inbox.put(step)
            {}
        inbox.put(None)
        child.join()
"""
SPINNING = """
    import os, time
    from multiprocessing import Process, Queue
    def work(results):
        while time.process_time() < 1.5:
            sum(range(10_000))
        results.put(1)
    if __name__ == "__main__":
        results = Queue()
        Process(target=work, args=(results,)).start()
        while results.empty():
            {}
"""


def titles(result):
    return [finding["title"] for finding in result.json["findings"]]


@pytest.mark.parametrize(("meanwhile", "is_found"), [("outbox.get()", True), ("time.sleep(0.25)", False)])
@pytest.mark.light
def test_a_sleep_at_an_empty_queue_matters_if_the_job_waits_for_the_answer(tmp_path, meanwhile, is_found):
    result = run_script(tmp_path, SLEEPING.format(meanwhile))

    assert ("Workers sleep while their work is waiting" in titles(result)) == is_found


@pytest.fixture
def one_core():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield
    os.sched_setaffinity(0, before)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(("pause", "is_found"), [("pass", True), ("time.sleep(0.01)", False)])
def test_a_driver_that_spins_takes_a_core_from_its_workers(tmp_path, one_core, pause, is_found):
    result = run_script(tmp_path, SPINNING.format(pause))

    assert ("The main process spins while it waits" in titles(result)) == is_found


ASKING = """
    import queue, time
    from multiprocessing import Process, Queue
    def work(inbox):
        while True:
            try:
                if inbox.{} is None:
                    return
            except queue.Empty:
                {}
    if __name__ == "__main__":
        inbox = Queue()
        Process(target=work, args=(inbox,)).start()
        for step in range(1, 11):
            while time.process_time() < 0.15 * step:
                sum(range(10_000))
            inbox.put(step)
        inbox.put(None)
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(
    ("taking", "pause", "is_found"),
    [("get_nowait()", "pass", True), ("get_nowait()", "time.sleep(0.01)", False), ("get()", "pass", False)],
)
def test_a_worker_that_spins_takes_a_core_from_the_driver(tmp_path, one_core, taking, pause, is_found):
    result = run_script(tmp_path, ASKING.format(taking, pause))

    assert ("Workers spin while they wait for work" in titles(result)) == is_found
