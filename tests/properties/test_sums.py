"""Whatever is thinned or spread, totals stay exact."""

import importlib
import math
import random
import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnose.analyzers.timeline.series import dense
from diagnose.collectors.assembly.thread_states import Charge, ThreadLedger
from diagnose.collectors.assembly.totals import tasks as task_totals
from diagnose.collectors.assembly.totals.buckets import Buckets, bucket_width
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting import tasks
from diagnose.collectors.probe.accounting.accounts import PHASES, Account
from diagnose.collectors.probe.accounting.tiny_tasks import TinyTasks
from diagnose.collectors.probe.engines.dask.keys import TaskNotes
from diagnose.recording.model import MAX_BUCKETS, STATES
from tests.support.seeded import seeded

seconds = st.integers(0, 2_000_000).map(lambda microseconds: microseconds / 1e6)
by_phase = st.lists(seconds, min_size=6, max_size=6)
samples = st.builds(
    wire.StackSample,
    phase=st.sampled_from([0, 0, *PHASES]),
    stack=st.integers(0, 5),
    purpose=st.sampled_from(["", "", "startup", "lock", "wait", "poll", "serialize", "transfer"]),
    instruction=st.sampled_from(["bytecode", "call", "lock", "io"]),
    cpu=seconds,
    off=seconds,
)
windows = st.builds(
    wire.ThreadWindow,
    id=st.just(1),
    name=st.just("thread"),
    wall=by_phase,
    cpu=by_phase,
    run_queue=st.none() | seconds,
    samples=st.lists(samples, max_size=6),
    role=st.sampled_from([None, "main", "feeder", "collector", "event-loop", "scheduler"]),
    engine=st.sampled_from([None, "multiprocessing"]),
    user=st.booleans(),
    moved=st.integers(0, 10**9),
)
spans = st.lists(st.tuples(st.floats(0, 1e5), st.floats(0, 1e4), st.floats(0, 1e9, width=32)), min_size=1, max_size=20)


@seeded(200)
@given(st.lists(st.tuples(windows, seconds), max_size=4), st.booleans())
def test_each_second_of_a_window_is_in_one_state(history, is_thread_lane):
    ledger = ThreadLedger(is_thread_lane)
    for window, others_cpu in history:
        charges = ledger.resolve(window, others_cpu)
        assert sum(charge.seconds for charge in charges) == pytest.approx(sum(window.wall), abs=1e-6)
        assert all(charge.seconds >= 0 and charge.state in STATES for charge in charges)
        assert sum(charge.seconds for charge in charges if charge.state == "compute") <= sum(window.cpu) + 1e-6


@seeded(100)
@given(st.lists(st.tuples(seconds, st.sampled_from(STATES), seconds), max_size=20), seconds, st.integers(1, 8))
def test_ledger_sums_to_the_lifetime_whatever_was_reported(reports, tail, threads):
    worker = TimeTotals(StackTable(), 1.0)
    worker.threads = threads
    for length, state, claimed in reports:
        worker.add(worker.end, worker.end + length, [Charge(state, claimed, None)])
    end = max(worker.end + tail - 1, worker.start)
    totals = worker.ledger(bucket_width(end), end, "queue_wait").totals
    assert sum(totals.values()) == pytest.approx((end - worker.start) * threads, abs=1e-6)
    assert min(totals.values()) >= 0


@seeded(100)
@given(spans, st.floats(0, 2e5))
def test_buckets_stay_bounded_and_lose_nothing(added, wall_s):
    buckets = Buckets()
    for start, length, amount in added:
        buckets.add(start, start + length, amount)
    total = pytest.approx(sum(amount for _, _, amount in added), rel=1e-4, abs=1e-6)
    series = buckets.series(bucket_width(wall_s))
    assert series.first + len(series.data) // 4 <= MAX_BUCKETS
    assert len(buckets.values) <= MAX_BUCKETS
    assert buckets.total == total
    assert dense(series, MAX_BUCKETS).sum() == total


@seeded(100)
@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0.001, 10)), max_size=8))
def test_each_bucket_holds_its_part_of_every_amount_in_whatever_order_they_come(spans):
    buckets, width = Buckets(), bucket_width(61)
    edges, expected = np.arange(MAX_BUCKETS + 1) * width, np.zeros(MAX_BUCKETS)
    for start, length in spans:
        buckets.level(start, start + length, 3)
        expected += 3 * np.diff(edges.clip(start, start + length))
    assert dense(buckets.series(width), MAX_BUCKETS) == pytest.approx(expected, abs=1e-5)


def unguarded(part, function):
    return function()


@seeded(15)
@given(st.integers(), st.lists(st.integers(0, 4_000), min_size=1, max_size=8))
def test_probe_thins_tasks_but_keeps_their_totals_and_the_longest(seed, counts):
    draw, log, account = random.Random(seed), tasks.TaskLog(unguarded), Account(0.0)
    singles = 0
    for count in counts:
        ended = [(draw.choice("ab"), 0.0, round(draw.lognormvariate(-5, 2), 6), 3, None) for _ in range(count)]
        account.ended += ended
        window = wire.ThreadWindow(1, "lane", [], [])
        log.add_to(window, account)
        groups = window.groups
        assert {group.name: group.count for group in groups} == Counter(task[0] for task in ended)
        assert sum(group.total_s for group in groups) == pytest.approx(sum(task[2] for task in ended))
        assert all(sum(dict(group.durations).values()) == group.count == group.items / 3 for group in groups)
        assert not ended or max(task[2] for task in window.tasks) == max(task[2] for task in ended)
        singles += len(window.tasks)
    assert singles <= tasks.SINGLE_TASKS + 3 * tasks.SAMPLED_TASKS


@seeded(15)
@given(st.integers(), st.lists(st.integers(0, 20_000), min_size=1, max_size=6))
def test_tiny_tasks_in_streaks_keep_their_totals_and_a_small_sample(seed, counts):
    draw, log, account = random.Random(seed), tasks.TaskLog(unguarded), Account(0.0)
    tiny = account.tiny_tasks["a"] = TinyTasks()
    singles = 0
    for count in counts:
        times = [draw.uniform(1e-6, 4e-4) for _ in range(count)]
        for seconds in times:
            tiny.count += 1
            tiny.seconds += seconds
            if tiny.count >= tiny.next_pick:
                tiny.pick(0.0, seconds)
        window = wire.ThreadWindow(1, "lane", [], [])
        log.add_to(window, account)
        assert sum(group.count for group in window.groups) == count
        assert sum(group.total_s for group in window.groups) == pytest.approx(sum(times))
        assert all(sum(dict(group.durations).values()) == group.items for group in window.groups)
        singles += len(window.tasks)
    assert min(sum(counts), 100) <= singles <= 1_500


def test_a_streak_counts_as_untold_until_a_window_has_it():
    """Else the tally of a killed worker would give its tasks the name of the next call."""
    account = Account(0.0)
    tiny = account.tiny_tasks["first"] = TinyTasks()
    tiny.count = 300

    assert account.has_untold_tasks_besides("second")
    assert not account.has_untold_tasks_besides("first")
    tasks.TaskLog(unguarded).add_to(wire.ThreadWindow(1, "lane", [], []), account)
    assert not account.has_untold_tasks_besides("second")


def recorded(ended, monkeypatch):
    """The groups and tasks that are left of `ended` once the probe, and then the assembler, have thinned them."""
    monkeypatch.setattr(task_totals, "SAMPLED_TASKS", 1_500)
    monkeypatch.setattr(task_totals, "LONGEST_TASKS", 50)
    log, account = tasks.TaskLog(unguarded), Account(0.0)
    totals, worker = task_totals.TaskTotals(), TimeTotals(StackTable(), 0.0)
    for at in range(0, len(ended), 400):
        account.ended += ended[at : at + 400]
        window = wire.ThreadWindow(1, "lane", [], [])
        log.add_to(window, account)
        sent = [task_totals.SingleTask(name, worker, 0, start, end, key) for name, start, end, key in window.tasks]
        totals.add(window.groups, sent, at, at + 400)
    return totals.build([], {worker: 0}, lambda *_: None, 1e6, bucket_width(len(ended)))[:2]


def test_weighted_tasks_stand_for_each_part_of_a_long_run(monkeypatch):
    draw = random.Random(1)
    ended = [("work", at, at + round(draw.uniform(0, 1 + at % 2), 6), 1, None) for at in range(40_000)]
    (group,), kept = recorded(ended, monkeypatch)
    assert group.count == 40_000 and len(kept) == 1_550
    assert max(task.end - task.start for task in kept) == pytest.approx(group.max_s)
    assert sum(task.weight * (task.end - task.start) for task in kept) == pytest.approx(group.total_s, rel=0.1)
    for quarter in range(4):
        weights = [task.weight for task in kept if task.start // 10_000 == quarter]
        assert sum(weights) == pytest.approx(10_000, rel=0.2)


@pytest.mark.parametrize("results", [30_000, 20])
def test_sampled_tasks_show_the_share_of_repeats(monkeypatch, results):
    checksums = [zlib.crc32(b"load-%d" % (at % results)) for at in range(40_000)]
    ended = [("load", at, at + 0.5, 1, wire.Key(checksum, [], [])) for at, checksum in enumerate(checksums)]
    _, kept = recorded(ended, monkeypatch)
    firsts = {task.key: task for task in reversed(kept)}
    repeats = sum(task.weight for task in kept if task is not firsts[task.key])
    assert repeats == pytest.approx(40_000 - results, rel=0.2)


@pytest.mark.parametrize("steps", [[], [("load-ab", 0)], ["load-ab", "sum-cd"]])
def test_a_dask_task_is_ranked_alike_before_and_after_its_key_is_made(steps):
    """The probe samples by the first, and the assembler by the second."""
    importlib.import_module("dask.utils")  # The probe names keys with the job's own Dask.
    notes = TaskNotes("work-ef", "work", [])
    notes.steps = [(key, float(until), (None, None)) for until, key in enumerate([*steps, notes.key], 1)]
    notes.has_result = True

    assert notes.result() == tasks.result_of(notes.make_key())
    assert (notes.result() == notes.make_key().checksum) == (not steps)


def test_only_the_lightest_samples_lose_their_times(monkeypatch):
    monkeypatch.setattr("diagnose.collectors.assembly.totals.stacks.MAX_TIMED_SAMPLES", 10)
    worker = TimeTotals(StackTable(), 0.0)
    for stack in range(30):
        worker.add(stack, stack + 1, [Charge("compute", 0.9 if stack == 3 else 0.1, stack)])
    heaviest, *others = worker.samples(0.1)
    assert dense(heaviest.when, MAX_BUCKETS)[29:41].sum() == pytest.approx(0.9)
    assert len(others) == 29 and sum(sample.when is not None for sample in others) < 10


@seeded(50)
@given(st.lists(seconds, min_size=1, max_size=50))
def test_tasks_known_only_from_a_tally_keep_their_count_and_longest(lengths):
    sums = task_totals.sums_of("work", len(lengths), len(lengths), sum(lengths), max(lengths))
    assert sum(count for _, count in sums.durations) == len(lengths)
    assert math.frexp(max(lengths) or 1e-9)[1] in dict(sums.durations)
