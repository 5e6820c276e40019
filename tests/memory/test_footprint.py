"""The job's memory over time, on made-up recordings."""

import numpy as np
import pytest

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.memory.footprint import peak
from diagnose.recording.series import Series
from tests.support.timelines import back_to_back, timeline


def test_a_reading_that_ends_just_after_the_run_makes_no_peak():
    run, size = timeline([back_to_back(40, 1.0)]), 40_000_000
    whole_buckets = int(run.job.wall_s / run.bucket_s) - 1
    run.job.wall_s = (whole_buckets + 0.005) * run.bucket_s
    byte_seconds = np.array([1.0] * whole_buckets + [0.05]) * run.bucket_s * size
    for process in run.processes:
        process.rss = process.peak_rss_bytes = None
    run.processes[0].rss, run.processes[0].peak_rss_bytes = Series(0, byte_seconds.astype("<f4").tobytes()), size

    assert peak(View(run)) == pytest.approx(size, rel=0.01)
