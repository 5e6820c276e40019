"""The job's memory over time, on made-up recordings."""

import numpy as np
import pytest

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.memory.footprint import peak
from diagnose.analyzers.timeline.windows.window import window
from diagnose.recording.series import Series
from tests.support.timelines import back_to_back, timeline

SIZE = 40_000_000


def ending_in_a_sliver():
    """Its last reading ends just after it."""
    run = timeline([back_to_back(40, 1.0)])
    whole_buckets = int(run.job.wall_s / run.bucket_s) - 1
    run.job.wall_s = (whole_buckets + 0.005) * run.bucket_s
    byte_seconds = np.array([1.0] * whole_buckets + [0.05]) * run.bucket_s * SIZE
    for process in run.processes:
        process.rss, process.peak_rss_bytes = Series(), None
    run.processes[0].rss, run.processes[0].peak_rss_bytes = Series(0, byte_seconds.astype("<f4").tobytes()), SIZE
    return run


def test_a_reading_that_ends_just_after_the_run_makes_no_peak():
    assert peak(View(ending_in_a_sliver())) == pytest.approx(SIZE, rel=0.01)


def test_nor_does_it_make_one_in_the_last_part_of_the_run():
    run = ending_in_a_sliver()

    last_half = window(run, run.job.wall_s / 2, run.job.wall_s)

    assert last_half.processes[0].peak_rss_bytes == pytest.approx(SIZE, rel=0.01)
