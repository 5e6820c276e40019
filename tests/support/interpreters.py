"""Runs a test on each supported Python. One that is not on the PATH as python3.N is a declared skip."""

import subprocess
import sys

import pytest

from tests.support.skips import other_version

VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


def _find(version: str) -> str | None:
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    # A version manager's shim is slow to start, and is on the PATH even for a version that it does not offer.
    command = [f"python{version}", "-c", "import sys; print(sys.executable)"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _case(version: str, *values: object):
    missing = pytest.mark.skipif(not PYTHONS[version], reason=other_version(f"python{version} is not on the PATH"))
    return pytest.param(*values, marks=missing, id=f"python{version}")


PYTHONS = {version: _find(version) for version in VERSIONS}
everywhere = pytest.mark.parametrize("python", [_case(version, PYTHONS[version]) for version in VERSIONS])
each_version = pytest.mark.parametrize("version", [_case(version, version) for version in VERSIONS])
