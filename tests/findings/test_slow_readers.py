"""The thread or process that takes the results runs slow code of the job's own, and the workers wait for it."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.collectors.assembly.thread_states import ThreadLedger
from diagnose.collectors.assembly.waits.full_pipes import restate_full_pipes
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.accounts import SEND, WORK
from diagnose.recording.model import Payload
from tests.support.command import run_script
from tests.support.timelines import gauge, timeline

TASK = """
import concurrent.futures as cf, multiprocessing as mp, time

def render(n):
    began = time.thread_time()
    while time.thread_time() - began < 0.01:
        sum(range(1000))
    return bytes(400_000)

def save(result):
    time.sleep(0.06)

def produce(pipe):
    for n in range(25):
        pipe.send(render(n))

if __name__ == "__main__":
"""
JOBS = {
    "pool": """    with mp.Pool(2) as pool:
        [each.get() for each in [pool.apply_async(render, [n], callback=save) for n in range(50)]]
""",
    "executor": """    with cf.ProcessPoolExecutor(2) as pool:
        [pool.submit(render, n).add_done_callback(save) for n in range(50)]
""",
    "pipes": """    pipes = [mp.Pipe() for _ in range(2)]
    [mp.Process(target=produce, args=[end]).start() for _, end in pipes]
    for _ in range(25):
        for end, _ in pipes:
            save(end.recv())
""",
}


@pytest.mark.timing
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.light
def test_the_reader_is_the_cause_and_not_the_size_of_the_results(tmp_path, job):
    alarms = analyze(run_script(tmp_path, TASK + JOBS[job]).run).alarms

    assert [(each.id, each.place.function) for each in alarms] == [("starvation", "save")]


def sending(driver_computes_s, cores_used=0.1, payloads=()):
    driver = [(0, driver_computes_s, {"compute": 1.0})]
    run = timeline([[(0, 10)]], shares={"compute": 0.1, "transfer": 0.9}, driver=driver, payloads=list(payloads))
    run.workers[0].over_time = {"cpu_s": gauge(run, cores_used)}
    restate_full_pipes(run)
    return [run.workers[0].ledger.totals[state] for state in ("transfer", "queue_wait")]


def test_a_send_is_a_wait_only_while_the_reader_is_at_other_work():
    assert sending(driver_computes_s=10) == pytest.approx([0, 9], abs=0.1)
    assert sending(driver_computes_s=5) == pytest.approx([4.5, 4.5], abs=0.1)


def test_a_send_that_uses_the_core_or_goes_to_a_manager_stays_transfer():
    assert sending(10, cores_used=1.0) == pytest.approx([9, 0], abs=0.1)
    assert sending(10, payloads=[Payload("proxy", "DictProxy", 100, 0, seconds=9, from_worker=True)]) == pytest.approx(
        [9, 0]
    )


@pytest.mark.parametrize(("instruction", "compute_s"), [("bytecode", 0.1), ("io", 0.01)])
def test_cpu_time_that_was_spread_over_a_blocked_send_goes_to_tasks_unless_they_block_too(instruction, compute_s):
    wall, cpu = [0.0] * 6, [0.0] * 6
    wall[WORK], wall[SEND], cpu[WORK], cpu[SEND] = 0.1, 0.9, 0.01, 0.09
    samples = [wire.StackSample(WORK, 1, "", instruction, 0.01, 0.09)]
    window = wire.ThreadWindow(id=1, name="lane", wall=wall, cpu=cpu, run_queue=0.0, samples=samples, engine="futures")

    charges = ThreadLedger().resolve(window, gil_held_s=0.0)

    assert sum(charge.seconds for charge in charges if charge.state == "compute") == pytest.approx(compute_s)


@pytest.mark.timing
@pytest.mark.light
def test_a_slow_step_behind_a_pipe_limits_the_pipeline(tmp_path):
    job = """    def store(pipe):
        for _ in range(25):
            pipe.recv()
            time.sleep(0.12)
    fork = mp.get_context("fork")
    steps = [fork.Process(target=step, args=[end]) for step, end in zip((produce, store), fork.Pipe())]
    [step.start() for step in steps]
    [step.join() for step in steps]
"""
    [alarm] = analyze(run_script(tmp_path, TASK + job).run).alarms

    assert (alarm.title, alarm.place.function) == ("The consumer limits the pipeline", "store")
    assert alarm.advice.startswith("Use a `Queue` in place of the `Pipe`")


@pytest.mark.timing
@pytest.mark.light
def test_a_generator_that_joblib_draws_between_results_is_no_callback(tmp_path):
    job = """    from joblib import Parallel, delayed
    Parallel(n_jobs=2)(delayed(render)(save(n)) for n in range(60))
"""
    alarm = analyze(run_script(tmp_path, TASK + job).run).alarms[0]

    assert alarm.title == "Workers are starved by the main process"
    assert "Let the workers run `save` too" in alarm.advice


@pytest.mark.timing
def test_a_callback_of_a_clusters_future_is_no_cost_of_scheduling(tmp_path):
    job = """    import threading, zlib
    from distributed import Client
    done = threading.Semaphore(0)
    def pack(future):
        began = time.thread_time()
        while time.thread_time() - began < 0.06:
            zlib.compress(bytes(1_000_000))
        done.release()
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for future in (futures := client.map(render, range(50))):
            future.add_done_callback(pack)
        [done.acquire() for _ in futures]
"""
    alarms = analyze(run_script(tmp_path, TASK + job).run).alarms

    assert [(each.title, each.place.function) for each in alarms] == [("A callback holds up the results", "pack")]


def test_a_put_that_a_managers_full_queue_holds_up_is_a_wait_and_no_round_trip():
    held = Payload("proxy", "AutoProxy[Queue]", 100, 0, seconds=9, from_worker=True)
    brief = Payload("proxy", "AutoProxy[Queue]", 100_000, 0, seconds=9, from_worker=True)

    assert sending(10, payloads=[held]) == pytest.approx([0, 9], abs=0.1)
    assert sending(10, payloads=[brief]) == pytest.approx([9, 0])
    assert [held.seconds, brief.seconds] == pytest.approx([0, 9], abs=0.1)


@pytest.mark.timing
@pytest.mark.light
def test_a_slow_handler_of_the_workers_log_is_named(tmp_path):
    job = """    import logging.handlers
    class Remote(logging.Handler):
        def emit(self, record):
            time.sleep(0.005)
    def work(n):
        logging.warning("item %s", n)
    fork = mp.get_context("fork")
    records = fork.Queue()
    logging.root.addHandler(logging.handlers.QueueHandler(records))
    pool, listener = fork.Pool(2), logging.handlers.QueueListener(records, Remote())
    listener.start()
    pool.map(work, range(500))
    pool.close()
    pool.join()
    listener.stop()
"""
    [alarm] = analyze(run_script(tmp_path, TASK + job).run).alarms

    assert (alarm.title, alarm.place.function) == ("The job waits for its log to be read", "work")


@pytest.mark.timing
@pytest.mark.light
def test_a_join_that_times_out_on_unread_results_is_named(tmp_path):
    job = """    def work(results):
        results.put(bytes(1_000_000))
    fork = mp.get_context("fork")
    results = fork.Queue()
    workers = [fork.Process(target=work, args=[results]) for _ in range(2)]
    [worker.start() for worker in workers]
    for worker in workers:
        worker.join(timeout=1)
    [results.get() for _ in workers]
"""
    [alarm] = analyze(run_script(tmp_path, TASK + job).run).alarms

    assert "Take all results from that queue first" in alarm.advice
    assert alarm.saving_s == pytest.approx(2, abs=0.7)


@pytest.mark.timing
@pytest.mark.light
def test_threads_that_feed_one_busy_program_are_not_told_to_be_more(tmp_path):
    job = """    import subprocess, sys
    code = "import sys, time\\nfor line in sys.stdin:\\n    end = time.thread_time() + 0.01\\n"
    code += "    while time.thread_time() < end: sum(range(1000))"
    child = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, bufsize=0)
    def send(n):
        child.stdin.write(b"x" * 4000 + b"\\n")
    with cf.ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(250)))
    child.communicate()
"""
    diagnosis = analyze(run_script(tmp_path, TASK + job).run)

    assert (diagnosis.verdict, diagnosis.what_if) == ("healthy", [])
    assert "more workers would gain nothing" in diagnosis.summary
