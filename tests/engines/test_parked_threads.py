"""A thread that does not run is left out of samples, and none of its time is lost."""

import pytest

from diagnose.collectors.probe.accounting.accounts import WAIT, WORK, Account
from diagnose.collectors.probe.sampling.meters import Meter
from tests.support.command import run_script

AT_A_LOCK = (WORK, 7, "lock", "lock")


def look(meter, account, now, cpu):
    """Whether the thread needed one."""
    if meter.stays_parked(account, cpu, elapsed=1.0):
        return False
    meter.read_wall(account, now)
    meter.position = (account.phase, *AT_A_LOCK[1:])
    meter.charge(cpu)
    return True


@pytest.mark.quick
def test_a_parked_thread_gets_one_look_and_all_its_time():
    meter, account = Meter(1, "waiter"), Account(0.0)

    looks = [look(meter, account, now, cpu) for now, cpu in enumerate([0.1, 0, 0, 0, 0.2, 0, 0], 1)]
    window = meter.drain(account, with_proc=False)

    assert looks == [True, True, False, False, True, True, False]
    assert (window.wall[WORK], window.cpu[WORK]) == pytest.approx((7, 0.3))
    assert [(sample.stack, sample.off) for sample in window.samples] == [(7, pytest.approx(6.7))]


@pytest.mark.quick
def test_a_parked_thread_whose_account_another_has_changed_gets_a_look():
    meter, account = Meter(1, "lane"), Account(0.0)
    for now in (1, 2):
        look(meter, account, now, 0)

    account.become_lane("distributed")

    assert look(meter, account, 3, 0)
    assert meter.drain(account, with_proc=False).wall[WAIT] == pytest.approx(3)


@pytest.mark.jobs
def test_a_task_that_wakes_after_a_long_wait_has_both_parts_in_its_ledger(tmp_path):
    source = """
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        lock = threading.Lock()

        def work():
            with lock:
                while time.thread_time() < 0.5:
                    sum(range(10_000))

        with ThreadPoolExecutor(1) as executor, lock:
            executor.submit(work)
            time.sleep(1.5)
    """
    (worker,) = run_script(tmp_path, source).json["workers"]

    assert worker["time_s"]["lock_wait"] > 1.0
    assert worker["time_s"]["compute"] == pytest.approx(0.5, abs=0.2)
