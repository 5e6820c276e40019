"""Threads that wait for a lock inside compiled code, which no line of the job takes."""

import dis
import sys
import weakref
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.collectors.probe.inspection.places import Places
from diagnose.collectors.probe.sampling.inner_locks import InnerLocks
from diagnose.collectors.probe.sampling.kernel_waits import MUTEX, RUNNING
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

JOB = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np

shared, until = np.random.default_rng(0), time.time() + 3

def trial(seed):
    generator = shared if sys.argv[1] == "shared" else np.random.default_rng(seed)
    if time.time() < until:
        generator.normal(size=1_000_000)

with ThreadPoolExecutor(2) as pool:
    list(pool.map(trial, range(1_500)))
"""


@pytest.mark.timing
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("generator", ["shared", "own"])
def test_threads_wait_for_a_generator_that_they_share_and_not_for_the_gil(tmp_path, generator):
    report = run_script(tmp_path, JOB, generator).json

    titles = [finding["title"] for finding in report["findings"] if finding["severity"] != "note"]
    assert titles == ["Threads queue up inside a library"] * (generator == "shared")


@pytest.mark.timing
def test_a_wait_for_work_on_a_compiled_queue_is_for_no_lock_and_not_for_the_gil(tmp_path):
    source = """
        import hashlib, queue, threading, time

        todo, finished = queue.SimpleQueue(), queue.SimpleQueue()

        def work():
            while todo.get():
                hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 50_000)
                finished.put(True)

        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        until = time.time() + 2
        while time.time() < until:
            todo.put(True)
            finished.get()
    """
    findings = run_script(tmp_path, source).json["findings"]

    assert not {"lock-contention", "gil-contention"} & {each["id"] for each in findings if each["severity"] != "note"}


def advice_for(source):
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.5, "lock_wait": 0.5})
    run.frames[run.stacks[1][-1]] = record_source(run, source)["call"]
    for sample in (sample for worker in run.workers for sample in worker.samples if sample.state == "lock_wait"):
        sample.evidence = (0, "", "mutex")
    return analyze(run).findings[0].advice


@pytest.mark.parametrize(
    ("above", "call", "wanted"),
    [
        ("rng = np.random.default_rng(0)", "rng.normal(size=n).mean()", "\nrng = np.random.default_rng(seed)"),
        ("import numpy as np", "np.random.rand(n).sum()", "np.random.RandomState(seed)\ngenerator.rand(...)"),
        ("model = load()", "model.rng.gamma(2, size=n)", "default_rng(seed)\ngenerator.gamma(...)"),
        ("db = sqlite3.connect(PATH)", "db.execute(n).fetchall()", "top of `work`:\ndb = sqlite3.connect(PATH)"),
        ("import solver", "solver.run(n)", "If one lock serves them all, use processes."),
    ],
)
def test_the_advice_is_for_what_the_threads_share(above, call, wanted):
    assert advice_for(f"{above}\ndef work(n):\n    return {call}  # call\n").endswith(wanted)


class FreedCode(NamedTuple):
    """Stands for the weak reference to a thread's code."""

    thread: int

    def __call__(self):
        return None


@pytest.mark.parametrize(("file", "wanted"), [("/lib/h5py/dataset.py", {1: "holding", 2: "mutex"}), ("/lib/x.py", {})])
def test_beside_a_library_with_one_lock_a_thread_waits_for_it_wherever_it_stands(file, wanted):
    lines = {1: (file, 872, "__getitem__"), 2: ("/job/train.py", 4, "part")}
    kernel = SimpleNamespace(of=lambda threads: {1: RUNNING, 2: MUTEX})
    places = SimpleNamespace(code=lambda code: SimpleNamespace(place=lambda offset: lines[code.thread]))
    snapshot = SimpleNamespace(threads=lines, top=lambda thread: (FreedCode(thread), 0))

    assert InnerLocks(kernel, places).roles([(1, 1, 0.6), (2, 2, 0.4)], snapshot, 1.0) == wanted


def roles_of_the_second_thread(samples):
    """In each sample the first thread runs and the second waits, each at the given line of one function."""
    kernel = SimpleNamespace(of=lambda threads: {1: RUNNING, 2: MUTEX})
    places = SimpleNamespace(code=lambda _: SimpleNamespace(place=lambda line: ("/job/train.py", line, "work")))
    locks, roles = InnerLocks(kernel, places), []
    for first, second in samples:
        tops = {1: (FreedCode(1), first), 2: (FreedCode(2), second)}
        snapshot = SimpleNamespace(threads=tops, top=tops.get)
        roles.append(locks.roles([(1, 1, 0.6), (2, 2, 0.4)], snapshot, 1.0)[2])
    return roles


def test_a_thread_that_is_now_and_then_seen_waking_does_not_make_its_queue_a_lock():
    waking, working = (6, 6), (7, 6)

    assert set(roles_of_the_second_thread([waking, *[working] * 20] * 10)) == {"idle"}


def test_two_lines_under_one_lock_are_both_waits_for_it():
    assert set(roles_of_the_second_thread([(6, 7), (7, 6)] * 10)[4:]) == {"mutex"}


@pytest.mark.parametrize(("line", "role"), [("pack(todo.get())", "idle"), ("pack(rng.normal())", "mutex")])
def test_a_wait_for_an_item_is_for_no_lock_even_on_the_line_that_does_the_work(line, role):
    code = compile(line, "/job/train.py", "eval")
    inner, outer = [each.offset for each in dis.get_instructions(code) if each.opname.startswith("CALL")]
    tops = {1: (weakref.ref(code), outer), 2: (weakref.ref(code), inner)}
    locks = InnerLocks(SimpleNamespace(of=lambda threads: {1: RUNNING, 2: MUTEX}), Places())

    for _ in range(5):
        roles = locks.roles([(1, 1, 0.6), (2, 2, 0.4)], SimpleNamespace(threads=tops, top=tops.get), 1.0)

    assert roles == {1: "holding", 2: role}
