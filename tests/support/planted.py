"""A task with planted times, and the check of a ledger against them."""

import json

import pytest

# Each call computes for 50 ms, sleeps for 50 ms, and gives its process and what it timed.
TASK = """
import json, os, sys, time

def planted(item):
    until = time.thread_time() + 0.05
    while time.thread_time() < until:
        sum(range(2_000))
    began = time.perf_counter()
    time.sleep(0.05)
    return os.getpid(), 0.05, time.perf_counter() - began
"""


def assert_ledger_is_true(result, engine):
    """The job has printed what its calls of `planted` returned."""
    timed = json.loads(result.stdout)
    assert result.json["job"]["engines"] == [engine]
    assert {worker["pid"] for worker in result.json["workers"]} == {pid for pid, _, _ in timed}
    for worker in result.json["workers"]:
        own = [times for pid, *times in timed if pid == worker["pid"]]
        for state, true_s in zip(("compute", "io"), map(sum, zip(*own, strict=True)), strict=True):
            assert worker["time_s"][state] == pytest.approx(true_s, abs=0.05 * worker["lifetime_s"]), state
    assert [gap for gap in result.run.gaps if gap.kind == "probe-fault"] == []
