"""On a real terminal, under a real shell."""

import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.support.command import wait_until, write_script

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")

ROWS = 12
# The real command, without the ten seconds before the sign of life.
IMPATIENT = "from diagnose.cli import main; from diagnose.workflows import live; live._SILENT_FOR_S = 0; main.main()"
ASKS = """
    import os
    print("pid", os.getppid())
    name = input("name? ")
    for number in range(30):
        print(name, number)
    input("end? ")
"""


class Terminal:
    def __init__(self, folder):
        self._folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-S", "socket", "-f", "/dev/null", *arguments]
        return subprocess.run(command, cwd=self._folder, check=True, capture_output=True, text=True).stdout

    def type(self, text):
        self.tmux("send-keys", text, "Enter")

    def rows(self):
        return self.tmux("capture-pane", "-p", "-S", "-").splitlines()

    def wait_for(self, text):
        return wait_until(lambda: next((row for row in self.rows() if text in row), None))

    def is_reserved(self):
        return int(self.tmux("display", "-p", "#{scroll_region_lower}")) != ROWS - 1

    def signs_of_life(self):
        return [row for row in self.rows() if "cores busy" in row]


@pytest.fixture
def terminal(tmp_path):
    write_script(tmp_path, ASKS)
    write_script(tmp_path, IMPATIENT, "impatient.py")
    terminal = Terminal(tmp_path)
    terminal.tmux("new-session", "-d", "-x", "80", "-y", str(ROWS), "HISTFILE= exec bash --norc --noprofile")
    terminal.type(f"{shlex.quote(sys.executable)} impatient.py run job.py")
    terminal.wait_for("name?")
    terminal.wait_for("cores busy")
    yield terminal
    terminal.tmux("kill-server")


def test_sign_of_life_keeps_out_of_input_output_and_ctrl_z(terminal):
    terminal.tmux("send-keys", "C-z")
    terminal.wait_for("Stopped")
    assert not terminal.is_reserved()
    assert not terminal.signs_of_life()
    terminal.type("fg")
    terminal.wait_for("cores busy")
    terminal.type("Ada")
    terminal.wait_for("end?")
    assert terminal.rows()[-32:] == [*(f"Ada {number}" for number in range(30)), "end?", *terminal.signs_of_life()]
    terminal.tmux("send-keys", "C-c")
    terminal.wait_for("Recording:")
    terminal.type("echo status $?")
    terminal.wait_for("status 130")
    assert not terminal.is_reserved()
    assert not terminal.signs_of_life()


def test_terminal_is_given_back_when_diagnose_is_killed(terminal):
    ours = psutil.Process(int(terminal.wait_for("pid ").split()[1]))
    (job,) = (child for child in ours.children() if "job.py" in child.cmdline())
    assert terminal.is_reserved()
    ours.kill()
    wait_until(lambda: not terminal.is_reserved())
    if job.is_running():
        job.kill()
