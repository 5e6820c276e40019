"""A pytest plugin: in CI a skip is a failure, unless the test is for another version of Python or of a dependency."""

import os
from importlib.metadata import version

import pytest

_DECLARED = "for another version: "


def other_version(reason: str) -> str:
    """The reason to give `pytest.skip` or `skipif` for a skip that CI allows. The summary lists it."""
    return _DECLARED + reason


def skip_before_dask(release: tuple[int, int], reason: str) -> None:
    if tuple(map(int, version("dask").split(".")[:2])) < release:
        pytest.skip(other_version(reason))


def _fail_if_undeclared(report):
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    if is_ci and report.skipped and not hasattr(report, "wasxfail"):
        file, line, reason = report.longrepr
        if _DECLARED not in reason:
            report.outcome = "failed"
            report.longrepr = f"{file}:{line}: {reason}\nCI allows only the skips of tests.support.skips.other_version."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_undeclared((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_undeclared((yield))
