"""The probe looks more closely while memory climbs, so that a trend shows."""

from unittest import mock

import pytest

from diagnose.collectors.probe.memory.climb import Climb
from tests.support.command import run_script

MB = 1_000_000


def asked_for(megabytes):
    """Given a level for each second: how often the pace starts afresh, and how often it must not thin out."""
    probe = mock.Mock()
    climb = Climb(probe)
    for level in megabytes:
        climb.note(level * MB, 1.0)
    return probe.sample_afresh.call_count, probe.keep_sampling.call_count


def test_a_climb_starts_the_pace_afresh_once_and_keeps_it_up():
    assert asked_for([500] * 20 + [510, 520, 530, 540]) == (1, 4)


def test_a_level_or_a_peak_that_was_seen_before_costs_no_samples():
    assert asked_for([500, 503, 501, 505] * 10) == (0, 0)
    assert asked_for([50, 300] * 20) == (1, 1)


def test_a_slow_climb_starts_the_pace_afresh_only_a_few_times():
    afresh, _ = asked_for([second // 30 * 10 for second in range(3600)])

    assert afresh <= 5


@pytest.mark.timing
@pytest.mark.light
def test_a_leak_in_a_short_last_stage_is_found(tmp_path):
    source = """
        import time
        from multiprocessing import Pool

        KEPT = []

        def scan(number):
            KEPT.append(bytes([number]) * 4_000_000)
            time.sleep(0.1)

        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(time.sleep, [9, 9], 1)
                pool.map(scan, range(80), 1)
    """
    [leak] = [each for each in run_script(tmp_path, source).json["findings"] if each["id"] == "memory-growth"]

    assert "`KEPT`" in " ".join(leak["evidence"])
