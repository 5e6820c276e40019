"""What processes share is read again only while it can change, since each reading walks all their pages."""

import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from diagnose.collectors.system import sharing

pytestmark = [pytest.mark.jobs, pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")]

# Does what each line of its input says, and answers with a pid.
SERVANT = """
import mmap, os, sys
for line in sys.stdin:
    pid = os.getpid()
    exec(line)
    print(pid, flush=True)
"""


class Pair:
    def __init__(self, stack):
        command, pipes = [sys.executable, "-c", SERVANT], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._servants = [stack.enter_context(subprocess.Popen(command, text=True, **pipes)) for _ in range(2)]
        self.processes = [self.ask("pass", number) for number in range(2)]
        self._readings = []
        self._sampler = sharing.SharingSampler(lambda: self.processes, self._readings.append)

    def ask(self, code, number=0):
        print(code, file=self._servants[number].stdin, flush=True)
        return psutil.Process(int(self._servants[number].stdout.readline()))

    def new_readings(self):
        self._readings.clear()
        self._sampler.poll.action()
        return len(self._readings)


@pytest.fixture
def pair(monkeypatch):
    monkeypatch.setattr(sharing, "_LONGEST_PAUSE_S", 0.0)
    with ExitStack() as stack:
        yield Pair(stack)


def test_processes_that_share_only_files_are_read_again_once_they_map_more(pair):
    assert [pair.new_readings(), pair.new_readings()] == [2, 0]

    pair.ask("block = mmap.mmap(-1, 30_000_000); block.write(bytes(30_000_000))")

    assert [pair.new_readings(), pair.new_readings()] == [2, 0]


def test_a_fork_with_data_to_copy_is_read_every_time(pair):
    pair.ask("data = b'x' * 40_000_000; r, w = os.pipe()")
    # The child waits until its parent has ended.
    pair.processes.append(pair.ask("pid = os.fork() or os._exit(os.close(w) or len(os.read(r, 1)))"))

    assert [pair.new_readings(), pair.new_readings()] == [3, 3]


def test_the_rest_are_read_again_when_one_has_ended(pair):
    pair.processes.append(psutil.Process())
    pair.new_readings()

    pair.processes.pop()

    assert pair.new_readings() == 2
