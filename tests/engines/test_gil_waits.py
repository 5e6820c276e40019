"""A thread that waits for the GIL at the end of a read or a sleep is not waiting for the disk."""

import sys
from types import SimpleNamespace

import pytest

from diagnose.collectors.probe.accounting.accounts import Account
from diagnose.collectors.probe.sampling import kernel_waits
from diagnose.collectors.probe.sampling.gil_waiters import GilWaiters
from tests.support.command import run_script
from tests.support.interpreters import everywhere

JOB = """
import sys, time
from concurrent.futures import ThreadPoolExecutor

def parse(cpu_s):
    until = time.thread_time() + cpu_s
    while time.thread_time() < until:
        for n in range(2_000):
            n * n

def fetch(pages):
    for _ in range(pages):
        time.sleep(sleep_s)
        parse(cpu_s)

threads, pages, sleep_s, cpu_s = int(sys.argv[1]), int(sys.argv[2]), *map(float, sys.argv[3:])
with ThreadPoolExecutor(threads) as pool:
    list(pool.map(fetch, [pages] * 4 * threads))
"""


def seconds_in(result, state):
    return sum(worker["time_s"][state] for worker in result.json["workers"])


@everywhere
def test_threads_that_compute_between_brief_sleeps_wait_for_the_gil(tmp_path, python):
    result = run_script(tmp_path, JOB, 6, 50, 0.0002, 0.002, options=("--python", python))

    assert seconds_in(result, "io") < 0.5 * seconds_in(result, "gil_wait")
    assert "io-bound" not in [finding["id"] for finding in result.json["findings"]]


@pytest.mark.parametrize("disabled", ["", "proc,py-spy"])
def test_they_are_told_to_use_processes_and_not_more_threads(tmp_path, disabled):
    result = run_script(tmp_path, JOB, 4, 120, 0.0002, 0.002, env={"DIAGNOSE_DISABLE": disabled})

    assert result.json["verdict"] == "gil-contention"
    is_line_exact = not disabled and sys.version_info >= (3, 11)  # Else threads are not read from outside.
    assert not is_line_exact or result.json["findings"][0]["location"]["function"] == "parse"


def test_true_sleeps_among_such_threads_keep_their_time(tmp_path):
    result = run_script(tmp_path, JOB, 16, 4, 0.1, 0.01)

    assert seconds_in(result, "io") == pytest.approx(16 * 4 * 4 * 0.1, rel=0.3)


@pytest.mark.parametrize("disabled", ["", "py-spy"])
def test_threads_that_share_a_log_or_a_queue_wait_for_the_gil_and_not_for_those(tmp_path, disabled):
    source = """
        import logging, queue, threading

        logging.basicConfig(filename="job.log", level=logging.INFO)
        todo = queue.Queue(8)

        def work():
            while (number := todo.get()) is not None:
                logging.info("%s", sum(n * number for n in range(20_000)))

        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for number in [*range(4_000), *[None] * 4]:
            todo.put(number)
        for thread in threads:
            thread.join()
    """
    assert run_script(tmp_path, source, env={"DIAGNOSE_DISABLE": disabled}).json["verdict"] == "gil-contention"


@pytest.mark.quick
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_kernel_that_is_slow_to_answer_is_soon_left_alone(monkeypatch):
    clock, asked = [0.0], []

    def read(path):
        asked.append(path)
        clock[0] += 0.004
        return b"202 0x1010 0x189"

    monkeypatch.setattr(kernel_waits, "small_file_reader", lambda: read)
    monkeypatch.setattr(kernel_waits, "perf_counter", lambda: clock[0])
    cpu_of = {lane(in_io=True): 0.01 for _ in range(10)}
    for number, account in enumerate(cpu_of, 1):
        account.native_id, account.engine = number, "futures"
    waiters = GilWaiters(kernel_waits.KernelWaits(0x1000))

    assert [waiters.seen_among(cpu_of, 0.1, late_s=0.002) for _ in range(2)] == [{1, 2}, set()]
    clock[0] += 1
    assert waiters.seen_among(cpu_of, 0.1, late_s=0.002) == {1, 2}
    assert len(asked) == 4


def lane(in_io):
    account = Account(0.0)
    account.task, account.meter = "fetch", SimpleNamespace(stands_in_io=lambda: in_io)
    return account


def inferred(lanes, cores, late_s=0.002, ticks=5, kernel=None):
    waiters = GilWaiters(kernel)
    return [len(waiters.inferred_among(lanes, cores * 0.1, 0.1, late_s)) for _ in range(ticks)][-1]


@pytest.mark.quick
def test_without_the_kernel_only_a_gil_that_is_never_free_shows_waiters():
    reading = [lane(in_io=True) for _ in range(5)]

    assert inferred(reading, cores=1.0) == 2
    assert inferred([*reading, lane(in_io=False)], cores=1.0) == 1
    assert inferred(reading, cores=0.5) == inferred(reading, cores=1.8) == 0
    assert inferred(reading, cores=1.0, late_s=0.0) == inferred(reading, cores=1.0, ticks=1) == 0
    assert inferred(reading[:1], cores=1.0) == inferred(reading, cores=1.0, kernel=object()) == 0
