"""Tasks that hand their work to a pool of their own."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from tests.support.command import run_script

JOB = """
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

def fetch(n):
    time.sleep(0.05)

def shard(items):
    with ThreadPoolExecutor(max_workers=1) as threads:
        return [each.result() for each in [threads.submit(fetch, n) for n in items]]

if __name__ == "__main__":
    with OUTER(2) as pool:
        list(pool.map(shard, [range(20)] * 4))
"""


@pytest.mark.timing
@pytest.mark.parametrize("outer", ["ProcessPoolExecutor", "ThreadPoolExecutor"])
def test_a_task_that_waits_for_its_own_pool_is_not_idle_and_each_pool_gets_its_share(tmp_path, outer):
    run = run_script(tmp_path, JOB.replace("OUTER", outer)).run
    diagnosis = analyze(run)

    assert {group.name: group.place.line for group in run.groups} == {"fetch": 9, "shard": 13}
    assert View(run).peak_lanes == 2
    assert [alarm.id for alarm in diagnosis.alarms] == ["io-bound"]
    assert "let 8 calls of `fetch` wait at once" in diagnosis.alarms[0].advice
    assert diagnosis.alarms[0].advice.endswith("with ThreadPoolExecutor(max_workers=4) as threads:")
    assert diagnosis.what_if == []
