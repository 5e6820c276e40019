"""Bare processes and threads, with queues, pipes and managers."""

import pytest

from diagnose.analyzers.own_cost import own_cost
from tests.support.command import run_script


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("queue", ["context.Queue()", "manager.Queue()"])
@pytest.mark.jobs
def test_a_task_runs_from_one_get_to_the_next(tmp_path, method, queue):
    source = f"""
        import multiprocessing, time

        def consume(inbox):
            for _ in iter(inbox.get, None):
                time.sleep(0.02)

        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            with context.Manager() as manager:
                inbox = {queue}
                workers = [context.Process(target=consume, args=(inbox,)) for _ in range(2)]
                [worker.start() for worker in workers]
                [inbox.put(item) for item in [*range(12), None, None]]
                [worker.join() for worker in workers]
    """
    result = run_script(tmp_path, source)

    assert len(result.json["workers"]) == 2
    assert [(group.name, group.count) for group in result.run.groups if group.count] == [("consume", 12)]
    assert "manager" in {process.role for process in result.run.processes}


@pytest.mark.jobs
def test_a_resource_tracker_is_known_as_a_helper_and_gets_no_hooks(tmp_path):
    source = """
        import glob, sys, time
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()
        pid = resource_tracker._resource_tracker._pid
        while not glob.glob(f"{sys._diagnose_probe.folder}/{pid}-*"):
            time.sleep(0.01)
        time.sleep(0.1)  # A probe's last sample would time the collector of a process this old.
        resource_tracker._resource_tracker._stop()
        print(pid)
    """
    result = run_script(tmp_path, source)

    [tracker] = [process for process in result.run.processes if process.pid == int(result.stdout)]
    assert (tracker.role, tracker.probed, tracker.gc) == ("helper", True, None)
    assert not result.run.gaps


@pytest.mark.jobs
def test_children_that_end_at_once_are_all_recorded_and_their_cost_is_stated(tmp_path):
    source = """
        import multiprocessing

        multiprocessing.set_start_method("fork")
        for _ in range(60):
            child = multiprocessing.Process(target=int)
            child.start()
            child.join()
    """
    run = run_script(tmp_path, source).run

    assert sum(process.probed and process.start_method == "fork" for process in run.processes) == 60
    assert own_cost(run) > 0.05


PROCESS_FOR_EACH_CALL = """
    import multiprocessing

    def work(n):
        sum(range(n))

    multiprocessing.set_start_method("fork")
    for n in range(400):
        wave = [multiprocessing.Process(target=work, args=(n,)) for _ in range({at_once})]
        for child in wave:
            child.start()
        for child in wave:
            child.join()
"""


@pytest.mark.parametrize("at_once", [1, 2])
@pytest.mark.timing
def test_a_process_for_each_tiny_call_is_start_up_and_its_cure_is_a_pool(tmp_path, at_once):
    result = run_script(tmp_path, PROCESS_FOR_EACH_CALL.format(at_once=at_once))

    assert result.json["verdict"] == "startup-overhead"
    assert "pool.submit(work, n)" in result.json["findings"][0]["advice"]


@pytest.mark.jobs
def test_a_fork_counts_as_start_up_though_no_sampler_sees_it(tmp_path):
    source = """
        import multiprocessing, os, time

        os.register_at_fork(before=lambda: time.sleep(0.02))
        multiprocessing.set_start_method("fork")
        for _ in range(20):
            child = multiprocessing.Process(target=int)
            child.start()
            child.join()
    """
    run = run_script(tmp_path, source).run

    (driver,) = [thread for thread in run.threads if thread.role == "main" and thread.process == 0]
    assert driver.ledger.totals["startup"] >= 20 * 0.02


BRIEF_CHILDREN = """
    import multiprocessing, os, time

    def spin(results, number):
        while time.thread_time() < 0.005:
            pass
        if number == {crashing}:
            os._exit(9)
        results.put(bytes(20_000))

    multiprocessing.set_start_method("fork")
    results = multiprocessing.{queue}()
    for number in range(30):
        child = multiprocessing.Process(target=spin, args=(results, number))
        child.start()
        child.join()
        if not child.exitcode:
            results.get()
"""


@pytest.mark.parametrize("queue", ["Queue", "SimpleQueue"])
@pytest.mark.jobs
def test_children_that_end_before_their_first_sample_keep_their_task_time_and_result(tmp_path, queue):
    run = run_script(tmp_path, BRIEF_CHILDREN.format(queue=queue, crashing=None)).run

    assert [(group.name, group.count) for group in run.groups] == [("spin", 30)]
    assert [worker.tasks for worker in run.workers] == [1] * 30
    assert all(worker.cpu_s >= 0.005 for worker in run.workers)
    assert all(worker.ledger.totals["compute"] > 0 and "cpu_wait" in worker.ledger.totals for worker in run.workers)
    assert sum(payload.count for payload in run.payloads if payload.max_bytes > 20_000) == 30
    assert run.gaps == []


@pytest.mark.jobs
def test_a_child_that_dies_before_its_first_sample_is_a_death(tmp_path):
    result = run_script(tmp_path, BRIEF_CHILDREN.format(queue="SimpleQueue", crashing=20))

    assert len(result.json["workers"]) == 30
    assert "worker-death" in [finding["id"] for finding in result.json["findings"]]


@pytest.mark.jobs
def test_a_pipe_feeds_tasks_too(tmp_path):
    source = """
        from multiprocessing import Pipe, Process

        def echo(end):
            while (item := end.recv()) is not None:
                end.send(item)

        if __name__ == "__main__":
            ours, theirs = Pipe()
            child = Process(target=echo, args=(theirs,))
            child.start()
            for _ in range(5):
                ours.send(bytes(100_000))
                ours.recv()
            ours.send(None)
            child.join()
    """
    result = run_script(tmp_path, source)

    assert [worker["tasks"] for worker in result.json["workers"]] == [5]
    sent = {(payload.place.line, payload.type_name, payload.count) for payload in result.run.payloads}
    assert sent == {(12, "bytes", 5), (5, "bytes", 5)}


@pytest.mark.jobs
def test_a_process_with_no_queue_is_one_task(tmp_path):
    source = """
        import time
        from multiprocessing import Process
        if __name__ == "__main__":
            child = Process(target=time.sleep, args=(0.3,))
            child.start()
            child.join()
    """
    result = run_script(tmp_path, source)

    assert [(group.name, group.count, group.place.line) for group in result.run.groups] == [("sleep", 1, 5)]


def test_threads_started_by_hand_are_workers(tmp_path):
    source = """
        import threading, time

        def count():
            while time.thread_time() < 1:
                for n in range(10_000):
                    n += 1

        threads = [threading.Thread(target=count) for _ in range(2)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    report = run_script(tmp_path, source).json

    assert report["job"]["engines"] == ["threading"]
    assert [worker["tasks"] for worker in report["workers"]] == [None, None]
    assert all(worker["time_s"]["gil_wait"] > 0.3 for worker in report["workers"])


@pytest.mark.jobs
def test_the_switch_interval_is_the_jobs_own_if_it_sets_one(tmp_path):
    source = """
        import sys, time
        sys.setswitchinterval(0.01)
        time.sleep(0.3)
        print(round(sys.getswitchinterval(), 4))
    """
    assert run_script(tmp_path, source).stdout == "0.01\n"


def test_a_long_item_among_many_tiny_ones_on_a_queue_keeps_its_time(tmp_path):
    source = """
        import time
        from multiprocessing import Process, Queue

        def drain(items):
            while (item := items.get()) is not None:
                if item == 15_001:
                    time.sleep(0.5)

        if __name__ == "__main__":
            items = Queue(100)
            consumer = Process(target=drain, args=(items,))
            consumer.start()
            for item in [*range(20_000), None]:
                items.put(item)
            consumer.join()
    """
    run = run_script(tmp_path, source).run

    [group] = run.groups
    assert (group.name, group.count) == ("drain", 20_000)
    assert 0.5 <= max(task.end - task.start for task in run.tasks) <= group.total_s
