"""Both limits are promises of the manual's."""

import pytest

from benchmarks.attach_scale import cluster_of, time_the_report

pytestmark = pytest.mark.timing


def test_attach_reports_on_500_workers_without_stalling_the_scheduler():
    with cluster_of("large_cluster", 500) as cluster:
        report = time_the_report(cluster, 10)
    assert report.workers == 500
    assert report.seconds < 20
    assert report.step_s < 0.2
