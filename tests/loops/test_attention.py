"""Which loops get more samples than the rest of a job."""

from tests.loops.harness import reader_after

TICKS = 60


def counting(work):
    n = 0
    while n != 9 * TICKS:
        work()
        n += 1


def shrinking(work):
    error = 1.0
    for _ in range(9 * TICKS):
        work()
        error *= 0.99
        if error < 1e-9:
            break


def results(work):
    return (work() or 0.5 for _ in range(9 * TICKS))


def collecting(work):
    total = 0.0
    for result in results(work):
        total += result


def collecting_in_rounds(work):
    total = 0.0
    while total <= 0:
        for result in results(work):
            total += result


def close_looks(function, **thread):
    wanted = []
    reader_after(function, after_tick=lambda loops: wanted.append(loops.wants_close_look()), **thread)
    return sum(wanted)


def test_a_loop_over_whole_numbers_is_soon_left_alone():
    assert 0 < close_looks(counting) <= 10


def test_a_loop_that_may_converge_is_followed_closely():
    assert close_looks(shrinking) > TICKS / 2


def test_a_loop_in_a_parked_thread_is_soon_left_alone():
    assert 0 < close_looks(shrinking, has_run=False) <= 10


def test_a_loop_that_only_awaits_results_gets_no_close_look():
    assert close_looks(collecting, is_waiting=True) == 0
    assert close_looks(collecting) > TICKS / 2


def test_a_loop_that_waits_for_workers_in_each_iteration_is_followed_closely():
    assert close_looks(shrinking, is_waiting=True) > TICKS / 2
    assert close_looks(collecting_in_rounds, is_waiting=True) > TICKS / 2
