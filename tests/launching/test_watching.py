import os
import subprocess
import sys
import tempfile
import threading
import time

import pytest

from diagnose.collectors.launch.spool import Spool
from diagnose.collectors.system.polling import Poll, Poller
from diagnose.collectors.system.process_sampler import ProcessSampler
from tests.support.command import wait_until

CHILD = """
import sys, time
held = b"x" * 80_000_000
while time.process_time() < 0.4: pass
print(flush=True)
sys.stdin.read()
"""


class Seen:
    def __init__(self):
        self.latest, self.gone = {}, []

    def observe(self, reading):
        self.latest[reading.pid] = reading

    def process_gone(self, pid, time):
        self.gone.append(pid)


@pytest.mark.parametrize("disabled", ["", "proc,py-spy"])
def test_descendants_are_found_measured_and_missed(monkeypatch, disabled):
    monkeypatch.setenv("DIAGNOSE_DISABLE", disabled)
    seen, began = Seen(), time.time()
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, CHILD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        sampler = ProcessSampler(shell.pid, seen, began)
        shell.stdout.readline()
        sampler.poll()
        root = seen.latest[shell.pid]
        (child,) = (reading for reading in seen.latest.values() if reading.parent_pid == shell.pid)
    assert (root.is_python, child.is_python) == (False, True)
    assert 0.3 < child.cpu_s <= sampler.cpu_s < 3
    assert 80e6 < child.rss_bytes < 300e6
    assert began <= child.started <= child.time
    assert (child.run_queue_s is not None) == (sys.platform == "linux" and not disabled)
    wait_until(lambda: sampler.poll() or not sampler.processes())
    assert sorted(seen.gone) == sorted([root.pid, child.pid])


@pytest.mark.quick
def test_failing_chore_is_dropped_and_named_once_while_others_go_on():
    gaps, failures, ticks, stop = [], [], [], threading.Event()

    def fail():
        failures.append(1)
        raise KeyError("moved")

    def tick():
        ticks.append(1)
        if len(ticks) == 10:
            stop.set()

    poller = Poller(gaps.append)
    poller.polls += [Poll("counting sheep", fail, every_s=0), Poll("ticking", tick, every_s=0)]
    poller.run(stop)
    assert (len(failures), len(ticks), len(gaps)) == (3, 10, 1)
    assert "counting sheep (KeyError" in gaps[0].text


@pytest.mark.quick
def test_pauses_grow_with_the_age_of_the_job_only_where_asked():
    growing, steady = Poll("growing", int, every_s=0.1, longest_s=0.4), Poll("steady", int, every_s=0.1)
    assert [growing.pause_s(age_s) for age_s in (0, 2, 3600)] == [0.1, 0.25, 0.4]
    assert steady.pause_s(3600) == 0.1


@pytest.mark.quick
@pytest.mark.parametrize(
    ("spent_s", "age_s", "strict", "due_s"),
    [(0.112, 2, False, 3), (0.112, 90, False, 100), (0.112, 2, True, 100), (0.001, 2, False, 2.1)],
)
def test_a_costly_start_does_not_leave_the_rest_of_the_job_unseen(spent_s, age_s, strict, due_s):
    poll = Poll("sampling", int, every_s=0.1, budget=0.001, strict=strict, spent_s=spent_s)
    assert poll.next_after(age_s) == pytest.approx(due_s)


def test_only_abandoned_spools_are_removed(temporary, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    subprocess.run([sys.executable, "-c", "from diagnose.collectors.launch.spool import Spool; Spool()"], check=True)
    in_use, ours = Spool(), Spool()
    for folder in temporary.iterdir():
        os.utime(folder, (0, 0))
    ours.remove_abandoned()
    assert set(temporary.iterdir()) == {in_use.folder, ours.folder}
    in_use.remove()
    ours.remove()
