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


def close_looks(function):
    wanted = []
    reader_after(function, after_tick=lambda loops: wanted.append(loops.wants_close_look()))
    return sum(wanted)


def test_a_loop_over_whole_numbers_is_soon_left_alone():
    assert 0 < close_looks(counting) <= 10


def test_a_loop_that_may_converge_is_followed_closely():
    assert close_looks(shrinking) > TICKS / 2
