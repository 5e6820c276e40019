"""Real jobs that wait for what never comes."""

import pytest

from tests.findings.test_failures import assert_named
from tests.support.command import run_script

pytestmark = pytest.mark.jobs

STUCK = {
    "an event that is set too late": (
        """
        from multiprocessing import Event, Process
        def work(go):
            go.wait()  # here
        if __name__ == "__main__":
            go = Event()
            worker = Process(target=work, args=(go,))
            worker.start()
            worker.join()
            go.set()
        """,
        "does not get as far as `go.set()`",
    ),
    "a notice that came before the wait": (
        """
        import threading
        changed = threading.Condition()
        def work():
            with changed:
                changed.wait()  # here
        with changed:
            changed.notify()
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
        """,
        "changed.wait_for(",
    ),
    "an error that no callback gets": (
        """
        import queue
        from multiprocessing import Pool
        def work():
            return 1 / 0
        if __name__ == "__main__":
            done, pool = queue.Queue(), Pool(1)
            pool.apply_async(work, callback=done.put)  # here
            done.get()
        """,
        "callback=done.put, error_callback=done.put)",
    ),
    "a callback that fails": (
        """
        from multiprocessing import Pool
        def save(result):
            raise OSError
        if __name__ == "__main__":
            pool = Pool(1)
            pool.apply_async(abs, [1], callback=save).get()  # here
        """,
        "Catch every exception inside `save`",
    ),
    "a worker that outlasts the script": (
        """
        from multiprocessing import Process, Queue
        def work(todo):
            while True:
                todo.get()  # here
        if __name__ == "__main__":
            todo = Queue()
            Process(target=work, args=(todo,)).start()
        """,
        "The script has ended, but Python waits for `work`",
    ),
    "items that are left at the end": (
        """
        from multiprocessing import Queue
        todo = Queue()
        todo.put(bytes(1_000_000))  # here
        """,
        "todo.cancel_join_thread()",
    ),
    "a coroutine that blocks its own loop": (
        """
        import asyncio
        async def main():
            return asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_running_loop()).result()  # here
        asyncio.run(main())
        """,
        "return await asyncio.sleep(0)",
    ),
}
ON_CLUSTER = """
    from distributed import Client
    if __name__ == "__main__":
        client = Client(n_workers=1, host="127.0.0.1", dashboard_address=None)
        {}  # here
"""


@pytest.mark.parametrize("name", STUCK)
def test_the_wait_is_named_at_its_cause(tmp_path, name):
    source, advice = STUCK[name]

    assert_named(run_script(tmp_path, source, options=["--timeout", 8]), tmp_path, "hang", advice)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('client.submit(abs, 1, resources={"GPU": 1}).result()', "\nclient.submit(abs, 1).result()"),
        ("client.wait_for_workers(2)", "\nclient.wait_for_workers(1)"),
    ],
)
def test_a_cluster_that_lacks_what_is_asked_of_it_is_named(tmp_path, line, advice):
    result = run_script(tmp_path, ON_CLUSTER.format(line), options=["--timeout", 15])

    assert_named(result, tmp_path, "hang", advice)
