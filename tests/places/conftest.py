import os

import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def apart_from_the_machine():
    """These tests rename hosts and change networks."""
    interfaces = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    if "PLACES" not in os.environ or interfaces != {"lo"}:
        pytest.exit("Run these tests with .ci/places, which gives them namespaces of their own.", 2)
