"""A real denial: the job makes itself unreadable, and diagnose lacks the capability that overrides this."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.cluster import end
from tests.support.command import DIAGNOSE, REPORT, write_script
from tests.support.skips import other_version

pytestmark = pytest.mark.skipif(not shutil.which("setpriv"), reason="needs Linux and setpriv")

UNREADABLE = """
    import ctypes, sys, time
    PR_SET_DUMPABLE = 4
    assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
    print("running", flush=True)
    time.sleep(float(sys.argv[1]))
"""


def advice_without_rights(folder, command, *arguments):
    drop = ["setpriv", "--bounding-set", "-sys_ptrace", "--inh-caps", "-sys_ptrace"] if os.geteuid() == 0 else []
    subprocess.run([*drop, *DIAGNOSE, command, "--json", REPORT, *arguments], cwd=folder, check=True, timeout=120)
    return " ".join(json.loads((folder / REPORT).read_text())["blind_spots"])


@pytest.mark.parametrize("seconds", ["0.5", "3"])
def test_attach_names_the_missing_right(tmp_path, seconds):
    job = subprocess.Popen([sys.executable, write_script(tmp_path, UNREADABLE), "600"], stdout=subprocess.PIPE)
    try:
        assert job.stdout.readline()
        advice = advice_without_rights(tmp_path, "attach", "--pid", str(job.pid), "--duration", seconds)
    finally:
        end(job)
    assert "Reading another process needs ptrace rights" in advice and "pip install" not in advice


@pytest.mark.skipif(os.uname().machine != "x86_64", reason=other_version("py-spy has no --native on this CPU"))
def test_native_names_the_missing_right(tmp_path):
    write_script(tmp_path, UNREADABLE)
    # Without the probe the job starts at once, so py-spy cannot take a sample before it loses the right.
    advice = advice_without_rights(tmp_path, "run", "--native", "--", sys.executable, "-I", "job.py", "4")
    assert "Reading another process needs ptrace rights" in advice and "pip install" not in advice
