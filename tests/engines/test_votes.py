"""How a tick's time off the core is divided between the samples at its two ends."""

import pytest

from diagnose.collectors.probe.accounting.accounts import WORK, Account
from diagnose.collectors.probe.sampling.meters import Meter

COMPUTING, WRITING = (WORK, 1, "", "bytecode"), (WORK, 2, "", "io")


def blocked_s(*ticks):
    """Each tick lasts a second, and is given by the sample at its end and by its CPU time."""
    meter, account = Meter(1, "lane"), Account(0.0)
    for now, (meter.position, cpu) in enumerate(ticks, 1):
        meter.read_wall(account, now)
        meter.charge(cpu)
    samples = meter.drain(account, with_proc=False).samples
    assert sum(sample.cpu + sample.off for sample in samples) == pytest.approx(len(ticks))
    return sum(sample.off for sample in samples if sample.instruction == "io")


def test_a_thread_that_had_its_core_to_itself_was_blocked_for_all_the_time_it_lost():
    assert blocked_s((COMPUTING, 1.0), (COMPUTING, 1.0), (WRITING, 0.5)) == pytest.approx(0.5)


def test_a_brief_write_does_not_get_the_time_that_a_thread_waits_for_the_gil():
    taking_turns = [(COMPUTING, 0.5)] * 2

    assert blocked_s(*taking_turns, (WRITING, 0.5), (COMPUTING, 0.5)) == pytest.approx(0.0)


def test_a_long_write_among_threads_that_take_turns_keeps_its_time():
    taking_turns = [(COMPUTING, 0.5)] * 2

    assert blocked_s(*taking_turns, (WRITING, 0.1), (WRITING, 0.0)) == pytest.approx(1.8)


def test_contention_is_forgotten_once_the_thread_has_gone_on_to_other_work():
    taking_turns = [(COMPUTING, 0.5)] * 2

    assert blocked_s(*taking_turns, *[(WRITING, 0.5)] * 100) == pytest.approx(50, abs=2)


def test_one_sleep_that_no_sample_saw_is_not_taken_for_contention():
    assert blocked_s((COMPUTING, 1.0), (COMPUTING, 0.1), (WRITING, 0.5)) == pytest.approx(0.5)
