"""tests/systems, with Windows' own Python under Wine."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.places.jobs import PLACES

pytestmark = [pytest.mark.timing, pytest.mark.timeout(1100)]

ROOT = Path(__file__).parents[2]


def test_what_must_hold_on_every_system_holds_on_windows():
    windows = PLACES / "windows"
    environment = {
        **os.environ,
        "WINEPREFIX": str(PLACES / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",  # No offer to download Mono or Gecko, and no debugger.
        "WINEPATH": ";".join(f"Z:{windows / each}" for each in ("", "Library/bin", "Lib/site-packages/bin")),
        "PYTHONPATH": f"Z:{ROOT}",
    }
    tests = ["wine", windows / "python.exe", "-m", "pytest", "-c", "tests/systems/pytest.ini", "tests/systems"]
    # Wine gives Windows' Python no usable handle for a file, so all three streams are pipes.
    how = {"cwd": ROOT, "env": environment, "input": "", "capture_output": True, "text": True, "errors": "replace"}
    try:
        subprocess.run(["wine", "winecfg", "-v", "win10"], **how, check=True, timeout=120)
        result = subprocess.run(tests, **how, timeout=900)
    finally:
        subprocess.run(["wineserver", "--kill"], **how)
    assert result.returncode == 0, result.stdout + result.stderr
