"""Where in a window a lane's wait for work is put."""

import pytest

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.waits.placement import busy_span, placed
from diagnose.collectors.probe.wire import GroupSums, ThreadWindow


def parts(busy, lanes=1, **seconds):
    """Of a window from 0 to 10 s."""
    charges = [Charge(state, amount, None) for state, amount in seconds.items()]
    found = placed((0, 10), charges, busy, lanes)
    return [
        (round(start, 6), round(end, 6), {each.state: round(each.seconds, 6) for each in part})
        for start, end, part in found
        if part
    ]


def test_the_wait_goes_before_the_first_task_and_after_the_last():
    assert parts((2, 7), compute=4, queue_wait=6) == [
        (0, 2, {"queue_wait": 2}),
        (2, 7, {"compute": 4, "queue_wait": 1}),
        (7, 10, {"queue_wait": 3}),
    ]


def test_all_of_a_workers_threads_wait_there():
    assert parts((-5, 6), lanes=2, compute=6, queue_wait=14) == [
        (0, 6, {"compute": 6, "queue_wait": 6}),
        (6, 10, {"queue_wait": 8}),
    ]


def test_pickling_the_last_result_keeps_its_room():
    assert parts((0, 4), compute=4, serialize=5, queue_wait=1) == [
        (0, 9, {"compute": 4, "serialize": 5}),
        (9, 10, {"queue_wait": 1}),
    ]


@pytest.mark.parametrize(("busy", "state"), [(None, "compute"), ((8, float("inf")), "startup")])
def test_where_the_order_is_not_known_all_is_spread_evenly(busy, state):
    assert parts(busy, queue_wait=6, **{state: 4}) == [(0, 10, {"queue_wait": 6, state: 4})]


def lane(count, *spans, running=None):
    window = ThreadWindow(1, "lane", [0.0] * 6, [0.0] * 6, running=running)
    window.groups = [GroupSums("work", count, count, 1.0, 1.0, [])]
    window.tasks = [("work", start, end, None) for start, end in spans]
    return window


def test_lanes_are_busy_from_their_first_task_to_their_last_or_to_the_end_if_one_still_runs():
    assert busy_span([lane(2, (3, 4), (5, 6)), lane(1, (2, 3))], offset=100) == (102, 106)
    assert busy_span([lane(1, (3, 4), running=("work", 5, None))], offset=0) == (3, float("inf"))


def test_a_sample_of_the_tasks_does_not_tell_when_a_lane_was_busy():
    assert busy_span([lane(50, (3, 4))], offset=0) is None
