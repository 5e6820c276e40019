"""A pytest plugin that puts each test in one tier, and checks that it belongs there.

quick    starts no process: recordings and made-up data
jobs     starts real processes, but holds on a busy machine, so CI runs four at a time
timing   judges the times of a real job, so it runs alone

A test's tier is its marker, else the longest matching path in `TIER_OF_PATH`, else `quick`.
A timing test whose job needs about one core or less may also be marked `light`. CI runs two of those at a time.
"""

import multiprocessing.util
import os
import subprocess
import time
from pathlib import Path
from unittest import mock

import pytest

TIERS = {
    "quick": "starts no process",
    "jobs": "starts real processes, and holds on a busy machine",
    "timing": "judges the times of a real job, and needs the machine to itself",
}
TIER_OF_PATH = {
    "analyzers/test_extending.py": "jobs",
    "api": "jobs",
    "api/test_notebook.py": "timing",
    "attach": "timing",
    "attach/test_bad_input.py": "jobs",
    "attach/test_comings_and_goings.py": "jobs",
    "attach/test_history.py": "jobs",
    "attach/test_live.py": "jobs",
    "attach/test_no_ptrace.py": "jobs",
    "engines": "timing",
    "engines/test_deaths.py": "jobs",
    "engines/test_hot_paths.py": "jobs",
    "engines/test_pace.py": "quick",
    "engines/test_payloads.py": "jobs",
    "engines/test_repeats.py": "jobs",
    "engines/test_votes.py": "quick",
    "findings/test_examples.py": "timing",
    "gate/test_commands.py": "jobs",
    "gate/test_pytest_plugin.py": "jobs",
    "harm": "jobs",
    "launching": "jobs",
    "launching/test_hang_notice.py": "quick",
    "loops/test_harmless.py": "jobs",
    "loops/test_real_jobs.py": "timing",
    "loops/test_solvers.py": "jobs",
    "properties/test_damaged_spool.py": "jobs",
    "properties/test_odd_recordings.py": "jobs",
    "reports/test_html.py": "jobs",
}
# The whole quick tier has a minute.
QUICK_CPU_S = 5.0

_TESTS = Path(__file__).parents[1]
_process_starts = 0
_fixtures_with_processes: set[pytest.FixtureDef] = set()
_AT_SETUP = pytest.StashKey[tuple[int, float]]()


def _count_start() -> None:
    global _process_starts
    _process_starts += 1


def _count_calls(config: pytest.Config, owner: object, name: str) -> None:
    original = getattr(owner, name)

    def counted(*args, **kwargs):
        # From Python 3.14 on even a `ThreadPool` starts the resource tracker, which is no job.
        if name != "spawnv_passfds" or "resource_tracker" not in str(args):
            _count_start()
        return original(*args, **kwargs)

    patch = mock.patch.object(owner, name, counted)
    patch.start()
    config.add_cleanup(patch.stop)


def pytest_configure(config):
    for name, meaning in TIERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    config.addinivalue_line("markers", "light: a timing test that leaves a core free for another like it")
    # An audit hook would be simpler, but the probe reads no frames beside one, and some tests run it in this process.
    _count_calls(config, subprocess.Popen, "_execute_child")
    _count_calls(config, multiprocessing.util, "spawnv_passfds")
    _count_calls(config, os, "system")
    os.register_at_fork(before=_count_start)


def tier_of(item: pytest.Item) -> str:
    marked = {mark.name for mark in item.iter_markers()} & TIERS.keys()
    if len(marked) > 1:
        raise pytest.UsageError(f"{item.nodeid} is in two tiers: {sorted(marked)}")
    if marked:
        return marked.pop()
    listed = [path for path in TIER_OF_PATH if item.path.is_relative_to(_TESTS / path)]
    if listed:
        return TIER_OF_PATH[max(listed, key=len)]
    return "quick"


def pytest_itemcollected(item):
    item.add_marker(tier_of(item))


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    before = _process_starts
    value = yield
    if _process_starts > before:
        _fixtures_with_processes.add(fixturedef)
    return value


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[_AT_SETUP] = _process_starts, time.process_time()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    starts_before, cpu_before = item.stash[_AT_SETUP]
    # By definition and not by name, which two files may share.
    fixtures = [definitions[-1] for definitions in item._fixtureinfo.name2fixturedefs.values()]
    has_process = _process_starts > starts_before or not _fixtures_with_processes.isdisjoint(fixtures)
    is_slow = time.process_time() - cpu_before > QUICK_CPU_S
    is_quick = tier_of(item) == "quick"
    if is_quick and has_process:
        pytest.fail("A quick test started a process. Mark it `jobs` or `timing`: see tests/support/tiers.py", False)
    if is_quick and is_slow:
        item.warn(pytest.PytestWarning("This test is too slow for the quick tier. Shrink it, or mark it `jobs`."))
    if not (is_quick or has_process or is_slow):
        item.warn(pytest.PytestWarning("This test started no process. Mark it `quick`."))
    return result
