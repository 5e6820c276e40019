"""A wait for a library's native threads is computing, and no wait for the disk."""

import pytest

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.waits.native_threads import with_native_work
from diagnose.collectors.probe.accounting.accounts import WORK
from tests.support.command import run_script


@pytest.mark.quick
@pytest.mark.parametrize(
    ("instruction", "native_cpu_s", "computed_s"),
    [("call", 0.25, 0.25), ("stalled", 4, 1), ("io", 4, 0), ("call", -1, 0)],
)
def test_a_wait_is_computing_as_far_as_native_threads_ran_unless_the_call_is_known(
    instruction, native_cpu_s, computed_s
):
    charges = list(with_native_work([Charge("io", 1.0, 3, evidence=(WORK, "", instruction))], native_cpu_s))

    assert sum(charge.seconds for charge in charges) == 1
    assert sum(charge.seconds for charge in charges if charge.state == "compute") == computed_s


def test_a_job_that_parses_with_arrow_does_not_wait_on_the_disk(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "123456,0.654321\n" * 800_000)
    source = """
        import time, pyarrow.csv
        while time.process_time() < 3:
            pyarrow.csv.read_csv("rows.csv")
    """
    [driver] = [thread for thread in run_script(tmp_path, source).run.threads if thread.role == "main"]

    assert driver.ledger.totals["compute"] > driver.ledger.totals["io"]
