import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.command import write_script

MARKED = """
    import time
    from multiprocessing.pool import ThreadPool
    import pytest

    def wait():
        with ThreadPool(2) as pool:
            pool.map(time.sleep, [0.2] * 14, chunksize=1)

    @pytest.mark.diagnose(max_share={"io": 0.2})
    def test_over_budget():
        wait()

    @pytest.mark.diagnose(max_wall="1h")
    def test_within_budget(tmp_path):
        assert tmp_path.exists()

    @pytest.mark.diagnose
    def test_own_failure():
        raise KeyError("its own")

    @pytest.mark.diagnose(fail_on="stragler")
    def test_misspelt():
        pass

    @pytest.mark.diagnose(baseline="baselines/wait.diagnose")
    def test_baseline():
        wait()
"""


def messages(folder, *options):
    """What went wrong in each test, or None."""
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml", *options]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=150)
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return {case.get("name"): case[0].get("message") if len(case) else None for case in cases}


@pytest.mark.timing
@pytest.mark.light
def test_a_marker_gates_one_test(tmp_path):
    write_script(tmp_path, MARKED, "test_marked.py")
    found = messages(tmp_path)
    assert "over the budget of 20%" in found["test_over_budget"]
    assert found["test_within_budget"] is None
    assert "its own" in found["test_own_failure"]
    assert "Did you mean straggler?" in found["test_misspelt"]
    assert "--diagnose-save-baselines" in found["test_baseline"]
    assert messages(tmp_path, "-k", "test_baseline", "--diagnose-save-baselines") == {"test_baseline": None}
    assert messages(tmp_path, "-k", "test_baseline") == {"test_baseline": None}


def test_a_session_with_no_marker_imports_nothing_else(tmp_path):
    source = """
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("diagnose")}
            assert ours == {"diagnose", "diagnose.api", "diagnose.api.pytest_plugin"}
    """
    write_script(tmp_path, source, "test_plain.py")
    assert messages(tmp_path) == {"test_modules": None}
