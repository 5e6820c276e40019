"""Stacks that are read from outside a real job."""

import dis
import os
import platform
import queue
import sys
import threading
from contextlib import closing

import pytest
from msgspec import json

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.outside import OutsideSample, OutsideSamples
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.outside import interpreter, line_tables
from diagnose.collectors.outside.layouts import layout_of
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.accounts import PHASES, WORK
from diagnose.collectors.probe.accounting.tally import FIGURES
from diagnose.collectors.probe.inspection import places as probe_places
from diagnose.collectors.probe.inspection.addresses import addresses
from diagnose.collectors.probe.output.sinks import TALLY_BYTES
from diagnose.recording.model import Host, Job
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.skips import other_version

JOB = """
    import time
    from multiprocessing import Pool

    class Filter:
        def __init__(self):
            self.known = [f"s{n}" for n in range(20_000)]

        def kept(self, word):
            kept = []
            for _ in range(50):
                if word in self.known:
                    continue
                kept.append(word)
            return kept

    def work(seconds):
        words = Filter()
        while time.process_time() < seconds:
            words.kept("new")

    if __name__ == "__main__":
        with Pool(2) as pool:
            pool.map(work, [1.2, 1.2], chunksize=1)
"""
SEARCH = next(number for number, line in enumerate(JOB.lstrip().splitlines(), 1) if "in self.known" in line)


def hottest(tmp_path, **how):
    report = run_script(tmp_path, JOB, **how).json
    return report["hot_lines"][0], [finding["id"] for finding in report["findings"]]


@pytest.mark.skipif(not os.access("/proc/self/mem", os.R_OK), reason="needs /proc")
def test_the_time_of_an_operator_goes_to_its_own_line(tmp_path):
    line, findings = hottest(tmp_path)

    assert (line["location"]["line"], line["exact"]) == (SEARCH, True)
    assert "slow-code" in findings


def test_without_rights_the_line_is_within_a_span_that_is_not_called_exact(tmp_path):
    line, _ = hottest(tmp_path, env={"DIAGNOSE_DISABLE": "py-spy"})

    assert not line["exact"]
    assert line["first_line"] <= SEARCH <= line["last_line"]


BETWEEN_MESSAGES = """
    import time
    from multiprocessing import Pool

    def step(item):
        global spent
        began = time.thread_time()
        sum(range(12_000))
        spent += time.thread_time() - began
        return item

    if __name__ == "__main__":
        spent = 0.0
        with Pool(2) as pool:
            {}
            pool.close()
            pool.join()
        print(spent)
"""


@pytest.mark.timing
@pytest.mark.skipif(not os.access("/proc/self/mem", os.R_OK), reason="needs /proc")
@pytest.mark.skipif(sys.version_info < (3, 11), reason=other_version("only its main thread is seen from outside"))
@pytest.mark.parametrize(
    ("role", "call"),
    [
        ("feeder", "sum(pool.imap(abs, (step(n) for n in range(20_000))))"),
        ("collector", "[pool.apply_async(abs, [n], callback=step) for n in range(20_000)]"),
    ],
)
@pytest.mark.light
def test_quick_code_between_a_pools_messages_is_not_taken_for_transfer(tmp_path, role, call):
    result = run_script(tmp_path, BETWEEN_MESSAGES.format(call))

    [thread] = [each for each in result.run.threads if each.role == role]
    assert thread.ledger.totals["compute"] == pytest.approx(float(result.stdout), rel=0.4)
    assert result.json["hot_lines"][0]["location"]["function"] == "step"


@pytest.mark.quick
def test_a_feeders_transfer_is_shared_out_as_the_looks_from_outside_were():
    samples, line = OutsideSamples(StackTable()), Place("job.py", 3, "rows", user=True)
    for places in [(line,), (line,), (line,), ()]:
        samples.add(OutsideSample(0.5, 7, places, "call"))
    samples.begin_window(1.0)

    charges = samples.reclaim(7, [Charge("transfer", 0.8, None), Charge("queue_wait", 0.2, None)])

    seconds = {charge.state: charge.seconds for charge in charges}
    assert seconds == pytest.approx({"compute": 0.6, "transfer": 0.2, "queue_wait": 0.2})


@pytest.mark.quick
def test_work_between_two_polls_is_computing_but_a_poll_that_sleeps_is_not():
    samples, line = OutsideSamples(StackTable()), Place("job.py", 3, "step", user=True)
    for places in [(line,), (line,), (line,), ()]:
        samples.add(OutsideSample(0.5, 7, places, "call"))
    samples.begin_window(1.0)

    charges = samples.reclaim_polling(7, [Charge("queue_wait", 1.0, 0, evidence=(WORK, "poll", "call"))], cpu_s=0.4)

    assert {charge.state: charge.seconds for charge in charges} == pytest.approx({"compute": 0.3, "queue_wait": 0.7})


@pytest.mark.quick
def test_work_that_the_probe_finds_only_at_a_lock_goes_to_the_line_seen_from_outside():
    stacks, line = StackTable(), Place("job.py", 3, "fill", user=True)
    samples = OutsideSamples(stacks)
    samples.add(OutsideSample(0.5, 7, (line,), "call"))
    samples.begin_window(1.0)
    at_lock = stacks.identify((Place("job.py", 5, "fill", user=True),))

    [charge] = samples.relocate(7, [Charge("compute", 0.8, at_lock, rough=True, evidence=(0, "lock", "call"))])

    assert (charge.seconds, charge.stack) == (0.8, stacks.identify((line,)))


@pytest.mark.quick
def test_the_last_work_of_a_terminated_worker_goes_to_the_line_seen_from_outside():
    addresses = wire.Addresses(1, 7, 1, 1, "", None)
    hello = wire.Hello(7, 1, "", "3.11.0", time=0.0, clock=0.0, addresses=addresses)
    assembler, line = Assembler(0.0), Place("job.py", 3, "work", user=True)
    assembler.feed("worker", map(json.encode, [hello, wire.Role("worker", "Worker-1", "multiprocessing")]))
    assembler.streams["worker"].outside.add(OutsideSample(0.2, 7, (line,), "bytecode"))
    spent = [0.4 * (phase == WORK) for phase in PHASES]
    tally = FIGURES.pack(0.4, 1, 1, 0.4, 0.4, 0.0, 0.4, 0.0, 0.4, *spent) + b"work"

    assembler.feed_tally("worker", tally.ljust(TALLY_BYTES, b"\0"))

    run = assembler.build(Job(["job.py"], 0.5, 0.0), Host("here", 2), None)
    [sample] = run.workers[0].samples
    assert [run.frames[frame].line for frame in run.stacks[sample.stack]] == [3]
    assert sample.seconds == pytest.approx(0.4)


@pytest.mark.quick
@pytest.mark.skipif(not os.access("/proc/self/mem", os.R_OK), reason="needs /proc")
@pytest.mark.parametrize(("folder", "outermost"), [("site-packages", "_find_and_load"), ("project", "_bootstrap")])
def test_a_stack_is_read_beyond_an_import_only_if_the_users_module_runs(tmp_path, monkeypatch, folder, outermost):
    inside, leave = queue.SimpleQueue(), queue.SimpleQueue()
    monkeypatch.setattr(sys, "test_steps", (addresses, inside.put, leave.get), raising=False)
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "slow.py").write_text("import sys; where, tell, wait = sys.test_steps; tell(where()); wait()")
    monkeypatch.syspath_prepend(tmp_path / folder)
    importing = threading.Thread(target=__import__, args=["slow"])
    importing.start()
    try:
        found = inside.get(timeout=60)
        with closing(interpreter.Interpreter(os.getpid(), layout_of(platform.python_version()), found)) as reader:
            names = [frame.code.name for frame in reader.stack(found.thread)]
    finally:
        leave.put(None)
        importing.join()
        del sys.modules["slow"]

    assert (names[0], names[-1]) == ("<module>", outermost)


@pytest.mark.quick
def test_line_tables_are_decoded_as_python_does():
    code = pytest.main.__code__
    decode = line_tables.runs if sys.version_info >= (3, 11) else line_tables.runs_3_10

    decoded = [line for size, line in decode(code.co_linetable, code.co_firstlineno) for _ in range(size)]

    assert decoded == [line for start, end, line in code.co_lines() for _ in range(start, end)]


def lowest(values, best):
    for value in values:
        if value < 0:
            break
        if value < best:
            best = value
    return best


@pytest.mark.quick
def test_no_jump_of_a_loop_is_charged_to_the_line_of_its_def():
    code = lowest.__code__
    decode = line_tables.runs if sys.version_info >= (3, 11) else line_tables.runs_3_10
    outside = interpreter.Code("", "", 0, code.co_firstlineno, decode(code.co_linetable, code.co_firstlineno))
    inside = probe_places.Code(code)

    jumps = [each.offset for each in dis.get_instructions(code) if "JUMP" in each.opname]

    assert min(outside.line_at(offset) for offset in jumps) > code.co_firstlineno
    assert min(inside.place(offset)[1] for offset in jumps) > code.co_firstlineno


@pytest.mark.timing
@pytest.mark.skipif(not os.access("/proc/self/mem", os.R_OK), reason="needs /proc")
@pytest.mark.light
def test_a_driver_that_computes_between_many_brief_waits_is_seen_building_its_graphs(tmp_path):
    script = """
        import dask.array as da
        x = da.ones((4000, 500), chunks=500)
        total = 0
        for row in range(1500):
            total += float(x[row].sum())
    """
    report = run_script(tmp_path, script).json

    assert report["verdict"] == "scheduler-overhead"
    assert "plain NumPy" in report["findings"][0]["advice"]
