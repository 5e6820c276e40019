"""What was not seen is told with its true cause."""

import sys

import pytest

from tests.support.command import run_script

BRIEF_THREADS = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(abs, [1, 2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("disabled", ["", "proc"])
def test_proc_is_blamed_only_if_it_could_not_be_read(tmp_path, disabled):
    spots = run_script(tmp_path, BRIEF_THREADS, env={"DIAGNOSE_DISABLE": disabled}).json["blind_spots"]
    assert any("/proc" in spot for spot in spots) == bool(disabled)
