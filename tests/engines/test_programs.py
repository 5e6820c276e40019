"""External programs, event loops, queues, and child processes of an engine that has no hooks."""

import json
import os

import pytest

from diagnose.collectors.probe.accounting.programs import command_name
from tests.support.command import run_script
from tests.support.examples import assert_found_and_fixed

PROGRAMS = """
    import asyncio, os, subprocess
    from concurrent.futures import ThreadPoolExecutor

    COUNT = "awk 'BEGIN { for (n = 0; n < 16000000; n++) sum += n }'"

    async def through_the_loop():
        await (await asyncio.create_subprocess_shell(COUNT)).wait()

    def task(number):
        if number % 3 == 0:
            os.system(COUNT)
        elif number % 3 == 1:
            subprocess.run(COUNT, shell=True, check=True)
        else:
            asyncio.run(through_the_loop())

    with ThreadPoolExecutor(2) as executor:
        list(executor.map(task, range(18)))
    print(sum(os.times()[2:4]))
"""
POOL_OVER_SOCKETS = """
    import socket, subprocess, sys, threading, time

    def work():
        until = time.thread_time() + 0.03
        while time.thread_time() < until: sum(range(1000))

    def drive():
        ours, theirs = socket.socketpair()
        worker = subprocess.Popen([sys.executable, sys.argv[0], str(theirs.fileno())], pass_fds=[theirs.fileno()])
        for _ in range(10):
            ours.send(b"x")
            ours.recv(1)
            time.sleep(0.08)
        ours.close()
        worker.wait()

    if sys.argv[1:]:
        line = socket.socket(fileno=int(sys.argv[1]))
        while line.recv(1):
            work()
            line.send(b"x")
    else:
        for _ in range(2):
            threading.Thread(target=drive).start()
"""


def test_the_cpu_time_of_programs_belongs_to_the_tasks_that_ran_them(tmp_path):
    result = run_script(tmp_path, PROGRAMS)

    report, true_s = result.json, json.loads(result.stdout)
    assert [(each["command"], each["runs"]) for each in report["programs"]] == [("awk", 6)] * 3
    assert sum(each["cpu_s"] for each in report["programs"]) == pytest.approx(true_s, abs=0.1)
    computed_s, lives_s = map(
        sum, zip(*((w["time_s"]["compute"], w["lifetime_s"]) for w in report["workers"]), strict=True)
    )
    assert computed_s == pytest.approx(true_s, abs=0.08 * lives_s)
    assert "io-bound" not in [finding["id"] for finding in report["findings"]]
    assert "awk" in result.stderr


@pytest.mark.quick
@pytest.mark.parametrize(
    ("command", "by_shell", "name"),
    [
        (["/usr/bin/gzip", "-9", "secret.txt"], False, "gzip"),
        (os.fsencode("/opt/my tools/convert"), False, "convert"),
        (["cd data && TOKEN=secret sort big.csv | uniq -c"], True, "sort | uniq"),
        ("mysql -e 'select 1; secret | word'", True, "mysql"),
        (object(), False, "program"),
    ],
)
def test_a_command_is_named_without_its_arguments(command, by_shell, name):
    assert command_name(command, by_shell) == name


@pytest.mark.jobs
def test_a_call_that_blocks_the_event_loop(tmp_path):
    assert_found_and_fixed(tmp_path, "blocked_event_loop", "io-bound", "return await asyncio.to_thread(download, page)")

    fixed = json.loads((tmp_path / "report.json").read_text())
    assert [(group["name"], group["count"]) for group in fixed["task_groups"]] == [("download", 160)]


def test_the_side_that_limits_a_pipeline(tmp_path):
    assert_found_and_fixed(tmp_path, "slow_consumer", "io-bound", "Run `store` in")


def test_a_pipeline_of_tiny_items_is_limited_by_its_queue_and_every_item_is_counted(tmp_path):
    script = """
        from multiprocessing import Process, Queue
        def produce(items):
            for number in range(200_000):
                items.put(number + 1000)
                if number % 100 == 0:
                    items.put(str(number))
            items.put(None)
        def consume(items):
            while items.get() is not None:
                pass
        if __name__ == "__main__":
            items = Queue(1000)
            sides = [Process(target=side, args=(items,)) for side in (produce, consume)]
            for side in sides:
                side.start()
            for side in sides:
                side.join()
    """
    result = run_script(tmp_path, script)

    assert result.json["verdict"] == "scheduler-overhead"
    assert "let `consume` loop over each list" in result.json["findings"][0]["advice"]
    puts = sorted(entry.calls for entry in result.run.submissions if entry.api == "Queue.put")
    assert puts == [2_000, 200_000]
    assert {group.name: group.count for group in result.run.groups}["consume"] == 202_000
    assert {each.type_name: each.count for each in result.run.payloads}["int"] == 200_000


@pytest.mark.jobs
def test_an_unknown_engine_gets_facts_and_no_advice(tmp_path):
    result = run_script(tmp_path, POOL_OVER_SOCKETS)

    report = result.json
    assert (report["verdict"], report["sizing"]) == ("inconclusive", None)
    assert [finding for finding in report["findings"] if finding["severity"] != "note"] == []
    assert [worker["tasks"] for worker in report["workers"]] == [None, None]
    for worker in report["workers"]:
        assert worker["time_s"]["compute"] >= 0.25
        assert worker["time_s"]["io"] >= 0.5
        assert worker["peak_rss_bytes"]
    assert any("the tasks of 2 child processes" in spot for spot in report["blind_spots"])
    assert "job.py:5 in work" in result.stderr
