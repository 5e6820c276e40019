"""The plugins that hold the tiers and forbid silent skips, each tried in a pytest session of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import write_script
from tests.support.tiers import TIER_OF_PATH

TESTS = Path(__file__).parents[1]
TIERED = """
    import os, subprocess, pytest

    @pytest.fixture(scope="module")
    def job():
        subprocess.run(["true"])

    def test_plain(): pass
    def test_starts(): subprocess.run(["true"])
    def test_forks(): os.waitpid(os.fork() or os._exit(0), 0)
    @pytest.mark.jobs
    def test_marked(job): pass
    def test_borrows(job): pass
    @pytest.mark.timing
    def test_idle(): pass
"""
SKIPPING = """
    import pytest
    from tests.support.skips import other_version

    @pytest.mark.skipif(True, reason="needs tmux")
    def test_marked(): pass
    def test_called(): pytest.importorskip("not_installed")
    def test_declared(): pytest.skip(other_version("needs Python 4"))
"""


def session(folder, plugin, *options, ci=""):
    command = [sys.executable, "-m", "pytest", "-p", f"tests.support.{plugin}", "-rA", *options]
    environment = {**os.environ, "PYTHONPATH": str(TESTS.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ci}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


def names(done, outcome):
    return {line.split()[1].rpartition("::")[2] for line in done.stdout.splitlines() if line.startswith(outcome)}


def test_each_path_with_a_tier_exists():
    assert [path for path in TIER_OF_PATH if not (TESTS / path).exists()] == []


@pytest.mark.jobs
def test_a_test_in_the_wrong_tier_is_noticed(tmp_path):
    write_script(tmp_path, TIERED, "test_tiered.py")
    done = session(tmp_path, "tiers")
    assert names(done, "FAILED") == {"test_starts", "test_forks", "test_borrows"}
    assert names(done, "PASSED") == {"test_plain", "test_marked", "test_idle"}
    assert done.stdout.count("started no process") == 1
    assert names(session(tmp_path, "tiers", "-m", "not quick"), "PASSED") == {"test_marked", "test_idle"}


@pytest.mark.jobs
def test_only_a_declared_skip_passes_in_ci(tmp_path):
    write_script(tmp_path, SKIPPING, "test_skipping.py")
    write_script(tmp_path, "import pytest; pytest.importorskip('not_installed')", "test_module.py")
    assert session(tmp_path, "skips").returncode == 0
    done = session(tmp_path, "skips", "--continue-on-collection-errors", ci="true")
    assert done.returncode == 1
    assert names(done, ("FAILED", "ERROR")) == {"test_marked", "test_called", "test_module.py"}
    assert "for another version: needs Python 4" in done.stdout
