"""How often the probe looks, and when it shortens the GIL's switch interval."""

import os
import sys
from types import SimpleNamespace

import pytest

from diagnose.collectors.probe.accounting.accounts import SEND, WAIT, WORK, Account
from diagnose.collectors.probe.sampling import crowding, switch_interval
from diagnose.collectors.probe.sampling import thread as sampler_thread
from diagnose.collectors.probe.sampling.meters import Meter


def thread(cpu_s, last_task_began=0.0, has_tiny_tasks=False):
    account = Account(0.0)
    account.meter = SimpleNamespace(tick_cpu=cpu_s, has_tiny_tasks=has_tiny_tasks)
    account.last_ended = ("task", last_task_began, last_task_began + 0.01, 1, None)
    return account


def test_a_long_task_beside_a_quiet_thread_is_alone():
    assert not switch_interval.is_crowded([thread(0.095), thread(0.005)], now=100.0, elapsed=0.1)


def test_two_busy_threads_are_a_crowd():
    assert switch_interval.is_crowded([thread(0.05), thread(0.05)], now=100.0, elapsed=0.1)


def test_they_are_a_crowd_on_part_of_a_core_too_but_not_when_nearly_idle():
    assert switch_interval.is_crowded([thread(0.02), thread(0.01)], now=100.0, elapsed=0.1)
    assert not switch_interval.is_crowded([thread(0.002), thread(0.001)], now=100.0, elapsed=0.1)


def test_brief_tasks_are_a_crowd_only_beside_another_thread():
    lane = thread(0.09, last_task_began=99.95)

    assert switch_interval.is_crowded([lane, thread(0.01)], now=100.0, elapsed=0.1)
    assert not switch_interval.is_crowded([lane], now=100.0, elapsed=0.1)


def test_a_feeder_of_tiny_tasks_is_a_crowd_however_little_of_a_core_it_gets():
    feeder = thread(0.003, has_tiny_tasks=True)

    assert switch_interval.is_crowded([feeder, thread(0.0)], now=100.0, elapsed=0.1)


def test_the_switch_interval_is_shortened_only_among_few_threads():
    before = sys.getswitchinterval()
    try:
        sys.setswitchinterval(0.005)
        switch_interval.adjust(threads=3, crowded_ticks=0, waiting_cpu_s=0.0, age_s=1.0)
        assert sys.getswitchinterval() < 0.001
        switch_interval.adjust(threads=500, crowded_ticks=0, waiting_cpu_s=0.0, age_s=1.0)
        assert sys.getswitchinterval() > 0.004
    finally:
        sys.setswitchinterval(before)


def test_steady_threads_are_sampled_rarely_until_they_change():
    steady, changed = (sampler_thread._tick_s(age=3.0, cost_s=0.001, steady_s=seconds) for seconds in (2.5, 0.0))

    assert changed <= 0.06
    assert 4 * changed < steady <= sampler_thread.LONGEST_TICK_S


def test_steady_threads_get_a_part_of_the_budget_but_never_too_few_samples_to_place_a_change():
    age, cost_s = 2.0, 0.0002
    whole_budget_s = cost_s / sampler_thread._budget(age)

    assert sampler_thread._tick_s(age, cost_s, steady_s=2.0) > 2 * whole_budget_s
    assert sampler_thread._tick_s(age, cost_s, steady_s=0.0) == whole_budget_s
    assert sampler_thread._tick_s(age, 100 * cost_s, steady_s=1.2) <= 0.2


def test_very_cheap_samples_are_never_thinned():
    assert sampler_thread._tick_s(age=600.0, cost_s=0.000005, steady_s=600.0) == sampler_thread.TICK_S


def test_a_lane_of_tiny_tasks_is_steady_wherever_a_sample_finds_it():
    meter, account, seen = Meter(1, "lane"), Account(0.0), []
    for streak, phase in [(100, WORK), (20, WAIT), (20, WORK)]:  # The last task is a long one.
        account.streak, meter.position = streak, (phase, 1, "", "call")
        meter.read_wall(account, 1.0)
        seen.append(meter.activity())

    assert seen[0] == seen[1] != seen[2]


def seen_at(*positions):
    meter, seen = Meter(1, "lane"), []
    for meter.position in positions:
        seen.append(meter.activity())
    return seen


def test_sending_a_result_between_two_tasks_is_no_change_but_waiting_is():
    computing = (WORK, 1, "", "bytecode")

    before, sending, waiting = seen_at(computing, (SEND, 2, "transfer", "call"), (WAIT, 3, "", "lock"))

    assert before == sending != waiting


def test_an_import_is_one_activity_whether_it_reads_or_computes():
    assert len(set(seen_at((WORK, 1, "startup", "io"), (WORK, 2, "startup", "bytecode")))) == 1


def activity_after(tasks, each_s, lull_s=0.0):
    meter, account = Meter(1, "lane"), Account(0.0)
    account.tasks, account.task_s, account.since = tasks, tasks * each_s, 1.0
    meter.position = (WORK, 1, "", "call")
    meter.read_wall(account, 1.0 + lull_s)
    return meter.activity()


def test_tiny_tasks_of_any_engine_are_steady_until_a_long_one_or_a_pause_comes():
    assert activity_after(tasks=20, each_s=0.0001) == "tiny tasks"
    assert activity_after(tasks=20, each_s=0.02) == (WORK, "")
    assert activity_after(tasks=20, each_s=0.0001, lull_s=0.3) == (WORK, "")


@pytest.mark.parametrize(
    ("per_core", "tick_s", "stretched_s"), [(3, 0.1, 0.1), (8, 0.1, 0.2), (99, 0.1, 0.8), (99, 0.5, 1.5)]
)
def test_samples_thin_out_where_far_more_threads_run_than_there_are_cores(monkeypatch, per_core, tick_s, stretched_s):
    monkeypatch.setattr(crowding, "read_small", lambda _: f"0.50 0.40 0.30 {per_core * os.cpu_count()}/912 4711\n")

    assert crowding.Crowding(with_proc=True).stretched(tick_s, now=1.0) == pytest.approx(stretched_s)
    assert crowding.Crowding(with_proc=False).stretched(tick_s, now=1.0) == tick_s
