import pytest

from tests.support.cluster import cluster_in


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers, for tests that leave them as they found them. An idle cluster uses CPU time, so it does not stay."""
    with cluster_in(tmp_path_factory.mktemp("cluster")) as started:
        yield started
