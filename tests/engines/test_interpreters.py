"""What differs between builds and releases of Python."""

import json

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.recording.model import Host, Job
from tests.support.command import run_script


def two_threads_with_half_a_core_each(has_gil):
    """Ten seconds of a probe's records, from a machine that does not show its run queue."""
    hello = {"pid": 1, "parent": 0, "host": "", "python": "3.14.0", "time": 0.0, "clock": 0.0}
    records = [{"kind": "hello", **hello}]
    for second in range(10):
        thread = {
            "name": "lane",
            "engine": "futures",
            "user": True,
            "wall": [1, 0, 0, 0, 0, 0],
            "cpu": [0.5, 0, 0, 0, 0, 0],
            "samples": [[WORK, 0, "", "bytecode", 0.5, 0.5]],
            "groups": [["work", 1, 1, 1.0, 1.0, [[1, 1]]]],
            "tasks": [["work", second, second + 1, None]],
        }
        window = {"kind": "window", "start": second, "end": second + 1, "cpu": 1.0, "process": {"has_gil": has_gil}}
        window.update(threads=[{**thread, "id": 1}, {**thread, "id": 2}])
        records.append({**window, "frames": [["/job/job.py", 5, "work", True]], "stacks": [[0]]})
    assembler = Assembler(0.0)
    assembler.feed("1-1", [json.dumps(record).encode() for record in records])
    return assembler.build(Job(["job.py"], 10.0, exit_code=0, ended_by="exit"), Host("here", 2), 1)


@pytest.mark.parametrize(("has_gil", "waited"), [(True, 10), (False, 0)])
@pytest.mark.quick
def test_threads_wait_for_the_gil_only_where_there_is_one(has_gil, waited):
    run = two_threads_with_half_a_core_each(has_gil)

    assert sum(worker.ledger.totals["gil_wait"] for worker in run.workers) == pytest.approx(waited)
    assert ("gil-contention" in {finding.id for finding in analyze(run).findings}) == has_gil


@pytest.mark.light
def test_a_slow_top_level_in_the_fork_server_is_startup_overhead(tmp_path):
    source = """
        import multiprocessing, multiprocessing.spawn, time

        time.sleep(2)

        if __name__ == "__main__":
            # Older releases look for the script under this key, and so fail to preload it as they mean to.
            prepare = multiprocessing.spawn.get_preparation_data
            multiprocessing.spawn.get_preparation_data = lambda name: {**prepare(name), "main_path": __file__}
            multiprocessing.get_context("forkserver").Process(target=int).start()
            multiprocessing.spawn.get_preparation_data = prepare
            with multiprocessing.get_context("forkserver").Pool(2) as pool:
                pool.map(time.sleep, [0.02] * 8)
    """
    result = run_script(tmp_path, source, env={"PYTHONWARNINGS": "always::DeprecationWarning"})

    finding = result.json["findings"][0]
    assert (finding["id"], finding["location"]["line"]) == ("startup-overhead", 3)
    assert "fork server" in finding["evidence"][0]
    assert "multi-threaded" not in result.stderr


@pytest.mark.jobs
def test_what_a_child_sends_as_it_exits_is_counted(tmp_path):
    """Newer releases flush a child's queues in an exit handler, after `run` has returned."""
    source = """
        import multiprocessing, time

        class Slow:
            def __reduce__(self):
                time.sleep(0.5)
                return bytes, (bytes(2_000_000),)

        def answer(queue):
            queue.put(Slow())

        if __name__ == "__main__":
            queue = multiprocessing.Queue()
            child = multiprocessing.Process(target=answer, args=(queue,))
            child.start()
            queue.get()
            child.join()
    """
    result = run_script(tmp_path, source)

    assert [payload.type_name for payload in result.run.payloads if payload.total_bytes > 2_000_000] == ["Slow"]
