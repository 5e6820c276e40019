"""Real jobs that get stuck or lose their workers in a known way."""

import pytest

from tests.support.command import run_script
from tests.support.skips import skip_before_dask

pytestmark = pytest.mark.jobs

STUCK = {
    "unreadable exception": (
        """
        from multiprocessing import Pool
        class BadRow(Exception):
            def __init__(self, path, row):
                super().__init__(f"{path}:{row}")
        def parse(row):
            raise BadRow("a.csv", row)  # here
        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(parse, range(4))
        """,
        "That is the `BadRow`",
    ),
    "unread output": (
        """
        import subprocess
        from concurrent.futures import ThreadPoolExecutor
        def convert(count):
            program = subprocess.Popen(["seq", count], stdout=subprocess.PIPE)
            program.wait()  # here
        ThreadPoolExecutor(2).submit(convert, "300000").result()
        """,
        "output, errors = program.communicate()",
    ),
    "one stop signal for two": (
        """
        from multiprocessing import Process, Queue
        def drain(todo):
            while todo.get() is not None:  # here
                pass
        if __name__ == "__main__":
            todo = Queue()
            workers = [Process(target=drain, args=(todo,)) for _ in range(2)]
            [worker.start() for worker in workers]
            todo.put(None)
            [worker.join() for worker in workers]
        """,
        "`drain` still waits for more on `todo`",
    ),
    "a pool of threads from before the fork": (
        """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        threads = ThreadPoolExecutor(1)
        def total(count):
            return sum(threads.map(abs, range(count)))  # here
        total(5)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(total, [3, 4])
        """,
        'with multiprocessing.get_context("spawn").Pool(2) as pool:',
    ),
    "a lock that the caller holds": (
        """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        lock = threading.Lock()
        def balance():
            with lock:  # here
                return 1
        def deposit():
            with lock:
                return balance()
        ThreadPoolExecutor(2).submit(deposit).result()
        """,
        "`deposit` holds `lock` already",
    ),
    "a barrier for more than there are": (
        """
        import threading
        barrier = threading.Barrier(3)  # here
        def step():
            barrier.wait()
        threading.Thread(target=step).start()
        step()
        """,
        "barrier = threading.Barrier(2)",
    ),
    "a full queue with no reader yet": (
        """
        from multiprocessing import Queue
        todo = Queue(2)
        for number in range(3):
            todo.put(number)  # here
        """,
        "Start the workers above this line",
    ),
    "both ends of a pipe send": (
        """
        from multiprocessing import Pipe, Process
        def echo(end):
            while True:
                end.send(end.recv())
        if __name__ == "__main__":
            here, there = Pipe()
            Process(target=echo, args=(there,)).start()
            while True:
                here.send(bytes(1_000_000))  # here
        """,
        "Read results while you send",
    ),
    "a queue of threads between processes": (
        """
        import multiprocessing, queue
        results = queue.Queue()  # here
        multiprocessing.get_context("fork").Process(target=results.put, args=(1,)).start()
        results.get()
        """,
        "Use `multiprocessing.Queue()`",
    ),
    "a flag that only the main process sets": (
        """
        import multiprocessing, time
        done = False
        def watch():
            while not done:  # here
                time.sleep(0.1)
        if __name__ == "__main__":
            worker = multiprocessing.Process(target=watch)
            worker.start()
            done = True
            worker.join()
        """,
        "Each process has its own `done`",
    ),
    "a stop signal that is known by identity": (
        """
        from multiprocessing import Process, Queue
        STOP = object()  # here
        def drain(todo):
            while todo.get() is not STOP:
                pass
        if __name__ == "__main__":
            todo = Queue()
            worker = Process(target=drain, args=(todo,))
            worker.start()
            todo.put(STOP)
            worker.join()
        """,
        "STOP = None",
    ),
}
DYING = {
    "an initializer that fails": (
        """
        from concurrent.futures import ProcessPoolExecutor
        import os
        if __name__ == "__main__":
            pool = ProcessPoolExecutor(1, initializer=os._exit, initargs=[3])  # here
            pool.submit(abs, 1).result()
        """,
        "so `os._exit` probably fails",
    ),
    "a pool with no guard": (
        """
        import multiprocessing as mp
        from concurrent.futures import ProcessPoolExecutor
        pool = ProcessPoolExecutor(1, mp.get_context("spawn"))  # here
        pool.submit(abs, 1).result()
        """,
        'if __name__ == "__main__":',
    ),
    "a cluster with no guard": (
        """
        from distributed import Client
        Client(n_workers=1, host="127.0.0.1", dashboard_address=None)  # here
        """,
        'if __name__ == "__main__":',
    ),
    "exit in a task": (
        """
        import os, time
        from concurrent.futures import ProcessPoolExecutor
        def parse():
            time.sleep(1)
            os._exit(1)  # here
        if __name__ == "__main__":
            ProcessPoolExecutor(1).submit(parse).result()
        """,
        "`os._exit` in `parse` ends the worker",
    ),
}


def assert_named(result, folder, verdict, advice):
    finding = result.json["findings"][0]
    lines = (folder / finding["location"]["file"]).read_text().splitlines()
    assert finding["id"] == verdict
    assert advice in finding["advice"]
    assert lines[finding["location"]["line"] - 1].endswith("# here")


@pytest.mark.parametrize("name", STUCK)
def test_a_hang_is_named_at_its_cause(tmp_path, name):
    source, advice = STUCK[name]
    seconds = 14 if name == "unread output" else 8  # A read counts as stuck only after 10 s.

    assert_named(run_script(tmp_path, source, options=["--timeout", seconds]), tmp_path, "hang", advice)


@pytest.mark.parametrize("name", DYING)
def test_a_death_is_named_at_its_cause(tmp_path, name):
    source, advice = DYING[name]
    if name == "a cluster with no guard":
        skip_before_dask((2024, 2), "this Dask waits for ever for such a worker, also without diagnose")

    assert_named(run_script(tmp_path, source), tmp_path, "worker-death", advice)


def test_a_worker_that_fails_is_named_though_its_parent_never_asks(tmp_path):
    source = """
        from multiprocessing import Process, Queue
        def work(results):
            results.put(1 / 0)
        if __name__ == "__main__":
            results = Queue()
            Process(target=work, args=(results,)).start()
            results.get()
    """
    death, hang = run_script(tmp_path, source, options=["--timeout", 8]).json["findings"]

    assert (death["id"], hang["advice"]) == ("worker-death", "Prevent the death.")
    assert "exited with status 1" in death["evidence"][0]


def test_a_worker_that_sleeps_until_a_shared_flag_is_set_is_not_stuck(tmp_path):
    source = """
        import multiprocessing, time
        def watch(done):
            while not done.value:
                time.sleep(0.1)
        if __name__ == "__main__":
            done = multiprocessing.Value("b")
            worker = multiprocessing.Process(target=watch, args=(done,))
            worker.start()
            time.sleep(60)
            done.value = True
    """
    findings = run_script(tmp_path, source, options=["--timeout", 6]).json["findings"]

    assert "hang" not in [finding["id"] for finding in findings]
