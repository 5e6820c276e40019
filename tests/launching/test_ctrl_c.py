"""Ctrl-C on a real terminal, in a real shell's loop."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from diagnose.recording.storage.file import load
from tests.support.command import DIAGNOSE, wait_until, write_script

JOB = """
    import pathlib, signal, sys, time
    if sys.argv[1] == "handles":
        signal.signal(signal.SIGINT, lambda *_: sys.exit(7))
    pathlib.Path("ready").touch()
    time.sleep(600)
"""
# Opening the terminal in a new session makes it the controlling one.
ON_TERMINAL = "import os, sys; os.open(sys.argv[1], os.O_RDWR); os.execvp('bash', ['bash', '-c', sys.argv[2]])"
RUN = "run --json report.json -o run.diagnose job.py"


def interrupt_loop(folder, arguments):
    """Returns the shell's status, and what it printed."""
    write_script(folder, JOB)
    loop = f'for round in 1; do {shlex.join(DIAGNOSE)} {arguments}; echo "went on after $?"; done'
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-c", ON_TERMINAL, os.ttyname(terminal), loop]
    with subprocess.Popen(command, cwd=folder, stdin=terminal, stdout=subprocess.PIPE, start_new_session=True) as shell:
        try:
            wait_until((folder / "ready").exists)
            os.write(keyboard, b"\x03")
            output = shell.communicate(timeout=60)[0]
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
            os.close(keyboard)
            os.close(terminal)
    return shell.returncode, output.decode()


@pytest.mark.parametrize(
    ("job", "shell", "exit_code"), [("dies", (-signal.SIGINT, ""), 130), ("handles", (0, "went on after 7\n"), 7)]
)
def test_the_loop_stops_only_if_the_job_died_of_it(tmp_path, job, shell, exit_code):
    assert interrupt_loop(tmp_path, f"{RUN} {job}") == shell
    assert json.loads((tmp_path / "report.json").read_text())["job"]["exit_code"] == exit_code
    assert load(tmp_path / "run.diagnose").runs[0].job.exit_code == exit_code


def test_a_comparison_stops_the_loop_too(tmp_path):
    assert interrupt_loop(tmp_path, "compare --run 'job.py dies' 'job.py dies'") == (-signal.SIGINT, "")
