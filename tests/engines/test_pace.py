"""How often the probe looks, and when it shortens the GIL's switch interval."""

import os
import sys
from types import SimpleNamespace

import pytest

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.outside.sampler import OutsideSampler
from diagnose.collectors.probe.accounting.accounts import SEND, WAIT, WORK, Account
from diagnose.collectors.probe.sampling import crowding, switch_interval
from diagnose.collectors.probe.sampling import thread as sampler_thread
from diagnose.collectors.probe.sampling.meters import Meter
from diagnose.collectors.probe.sampling.sampler import Sampler


def thread(cpu_s, last_task_began=0.0, has_tiny_tasks=False):
    account = Account(0.0)
    account.meter = SimpleNamespace(tick_cpu=cpu_s, has_tiny_tasks=has_tiny_tasks, runs_user_code=False)
    account.last_ended = ("task", last_task_began, last_task_began + 0.01, 1, None)
    return account


def test_a_long_task_beside_a_quiet_thread_is_alone():
    assert not switch_interval.is_crowded([thread(0.095), thread(0.005)], now=100.0, elapsed=0.1)


def test_two_busy_threads_are_a_crowd():
    assert switch_interval.is_crowded([thread(0.05), thread(0.05)], now=100.0, elapsed=0.1)


def test_they_are_a_crowd_on_part_of_a_core_too_but_not_when_nearly_idle():
    assert switch_interval.is_crowded([thread(0.02), thread(0.01)], now=100.0, elapsed=0.1)
    assert not switch_interval.is_crowded([thread(0.002), thread(0.001)], now=100.0, elapsed=0.1)


def test_a_lane_that_often_wakes_from_a_read_beside_a_busy_one_is_a_crowd():
    computing, reading, dozing = lanes = [thread(0.095), thread(0.001), thread(0.00003)]
    for lane in lanes:
        lane.engine = "futures"

    assert switch_interval.is_crowded([computing, reading], now=100.0, elapsed=0.1)
    assert not switch_interval.is_crowded([computing, dozing], now=100.0, elapsed=0.1)


def test_brief_tasks_are_a_crowd_only_beside_another_thread():
    lane = thread(0.09, last_task_began=99.95)

    assert switch_interval.is_crowded([lane, thread(0.01)], now=100.0, elapsed=0.1)
    assert not switch_interval.is_crowded([lane], now=100.0, elapsed=0.1)


def test_a_feeder_of_tiny_tasks_is_a_crowd_however_little_of_a_core_it_gets():
    feeder = thread(0.003, has_tiny_tasks=True)

    assert switch_interval.is_crowded([feeder, thread(0.0)], now=100.0, elapsed=0.1)


@pytest.fixture
def interval():
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.005)
    yield switch_interval.SwitchInterval()
    sys.setswitchinterval(before)


def is_short():
    return sys.getswitchinterval() < 0.001


def is_short_after(interval, accounts, age_s):
    interval.adjust(accounts, crowded_ticks=0, waiting_cpu_s=0.0, age_s=age_s)
    return is_short()


def dask_lane(running, ended, took_s):
    account = Account(0.0)
    account.worker, account.task, account.last_ended = "tcp://worker", running, (ended, 0.0, took_s, 1, None)
    return account


def test_the_switch_interval_is_shortened_only_among_few_threads(interval):
    assert is_short_after(interval, [thread(0.0)] * 3, age_s=1.0)
    assert not is_short_after(interval, [thread(0.0)] * 500, age_s=1.0)


def test_two_running_tasks_get_the_usual_interval_at_once_and_a_hand_over_does_not(interval):
    lanes = [thread(0.05), thread(0.05)]
    lanes[0].task = "fit"

    interval.adjust(lanes, crowded_ticks=1, waiting_cpu_s=0.0, age_s=1.0)
    assert is_short()
    lanes[1].task = "fit"
    interval.adjust(lanes, crowded_ticks=1, waiting_cpu_s=0.0, age_s=1.0)
    assert not is_short()


@pytest.mark.parametrize(
    ("running", "age_s", "short"), [("fit", 2.0, True), ("fit", 4.0, False), ("score", 4.0, True), (None, 4.0, False)]
)
def test_a_dask_worker_keeps_the_usual_interval_under_tasks_that_end_soon(interval, running, age_s, short):
    assert is_short_after(interval, [dask_lane(running, ended="fit", took_s=1.0)], age_s) == short


def test_a_task_of_unknown_length_shortens_the_interval_as_it_begins(interval):
    assert not is_short_after(interval, [dask_lane("fit", ended="fit", took_s=1.0)], age_s=4.0)

    interval.note_task("fit")
    assert not is_short()
    interval.note_task("score")
    assert is_short()


def test_no_task_shortens_the_interval_once_the_sampler_has_left(interval):
    assert not is_short_after(interval, [dask_lane("fit", ended="fit", took_s=1.0)], age_s=4.0)

    interval.give_back()
    interval.note_task("score")

    assert not is_short()


def test_a_sampler_that_was_shut_out_keeps_the_short_interval_for_a_while(interval):
    lanes = [dask_lane("fit", ended="fit", took_s=1.0)]
    assert not is_short_after(interval, lanes, age_s=4.0)

    interval.note_wake(late_s=0.01, age_s=5.0)
    assert not is_short_after(interval, lanes, age_s=5.0)
    interval.note_wake(late_s=0.8, age_s=6.0)
    assert [is_short_after(interval, lanes, age_s) for age_s in (6.0, 11.0, 13.0)] == [True, True, False]


def test_steady_threads_are_sampled_rarely_until_they_change():
    steady, changed = (sampler_thread._tick_s(age=3.0, cost_s=0.001, steady_s=seconds) for seconds in (2.5, 0.0))

    assert changed <= 0.06
    assert 4 * changed < steady <= sampler_thread.LONGEST_TICK_S


def test_steady_threads_get_a_part_of_the_budget_but_never_too_few_samples_to_place_a_change():
    age, cost_s = 2.0, 0.0002
    whole_budget_s = cost_s / sampler_thread._budget(age)

    assert sampler_thread._tick_s(age, cost_s, steady_s=2.0) > 2 * whole_budget_s
    assert sampler_thread._tick_s(age, cost_s, steady_s=0.0) == whole_budget_s
    assert sampler_thread._tick_s(age, 100 * cost_s, steady_s=1.2) <= 0.4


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


def test_looks_from_outside_come_half_as_often_while_no_code_of_the_users_runs(tmp_path):
    sampler = OutsideSampler(Assembler(0.0), tmp_path, read_spool=list)

    close, relaxed = (sampler._step_s(youngest_age=5.0, job_age=5.0, is_relaxed=each) for each in (False, True))

    assert relaxed == 2 * close


@pytest.mark.parametrize(("activity", "steady_s"), [("startup", 0.25), ("tiny tasks", 5.0)])
def test_a_long_start_is_not_taken_for_a_steady_spell(activity, steady_s):
    account = SimpleNamespace(is_the_jobs=lambda: True)
    account.meter = SimpleNamespace(activity=lambda: activity, has_tiny_tasks=False)
    sampler = SimpleNamespace(_activities=[activity], steady_since=0.0, last_tick=5.0)
    sampler.loops = SimpleNamespace(has_read=lambda: False)

    Sampler._note_activities(sampler, [account], is_idle=False)

    assert sampler.last_tick - sampler.steady_since == pytest.approx(steady_s)
