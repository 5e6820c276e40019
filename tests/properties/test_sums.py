"""Whatever is thinned or spread, totals stay exact."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnose.analyzers.timeline.series import dense
from diagnose.collectors.assembly.thread_states import Charge, ThreadLedger
from diagnose.collectors.assembly.totals import times
from diagnose.collectors.assembly.totals.buckets import Buckets, bucket_width
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting import tasks
from diagnose.collectors.probe.accounting.accounts import PHASES, Account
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
    book = times.TimeTotals(times.StackTable(), 1.0)
    for length, state, claimed in reports:
        book.add(book.end, book.end + length, [Charge(state, claimed, None)])
    end = max(book.end + tail - 1, book.start)
    totals = book.ledger(bucket_width(end), end, threads, "queue_wait").totals
    assert sum(totals.values()) == pytest.approx((end - book.start) * threads, abs=1e-6)
    assert min(totals.values()) >= 0


@seeded(100)
@given(spans, spans, st.floats(0, 2e5))
def test_buckets_stay_bounded_and_lose_nothing(first, second, wall_s):
    buckets, other = Buckets(), Buckets()
    for target, added in ((buckets, first), (other, second)):
        for start, length, amount in added:
            target.add(start, start + length, amount)
    buckets.merge(other)
    total = pytest.approx(sum(amount for _, _, amount in first + second), rel=1e-4, abs=1e-6)
    series = buckets.series(bucket_width(wall_s))
    assert series.first + len(series.data) // 4 <= MAX_BUCKETS
    assert len(buckets.values) <= MAX_BUCKETS
    assert buckets.total == total
    assert dense(series, MAX_BUCKETS).sum() == total


@seeded(15)
@given(st.integers(), st.lists(st.integers(0, 4_000), min_size=1, max_size=8))
def test_probe_thins_tasks_but_keeps_their_totals_and_the_longest(seed, counts):
    draw, log, account = random.Random(seed), tasks.TaskLog(), Account(0.0)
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
    assert singles <= tasks.SINGLE_TASKS + tasks.LONGEST_KEPT * len(counts)


@seeded(3)
@given(st.integers())
def test_recording_thins_tasks_but_keeps_the_longest(seed):
    draw, book, worker = random.Random(seed), times.TaskTotals(), times.TimeTotals(times.StackTable(), 0.0)
    lengths = [draw.lognormvariate(-5, 2) for _ in range(times.FIRST_TASKS + 3 * times.LONGEST_TASKS)]
    for length in lengths:
        book.add_task(times.SingleTask("work", worker, 0, 0.0, length, None))
    kept = [task.end for task in book.singles()]
    assert len(kept) == times.FIRST_TASKS + times.LONGEST_TASKS
    assert set(sorted(lengths)[-times.LONGEST_TASKS :]) <= set(kept)


@seeded(50)
@given(st.lists(seconds, min_size=1, max_size=50))
def test_tasks_known_only_from_a_tally_keep_their_count_and_longest(lengths):
    sums = times.sums_of("work", len(lengths), len(lengths), sum(lengths), max(lengths))
    assert sum(count for _, count in sums.durations) == len(lengths)
    assert math.frexp(max(lengths) or 1e-9)[1] in dict(sums.durations)
