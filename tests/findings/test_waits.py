"""Waits that look alike in the ledger, and need different advice."""

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample, Submission
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.hot_code import Hot, hot_run
from tests.support.source import record_source
from tests.support.timelines import SUBMIT, back_to_back, timeline

SYNCHRONIZE = "multiprocessing/synchronize.py"
SQLITE = "Workers take turns to write to one SQLite file"


def waiting(hot, state, lanes=2):
    """The findings of a run whose workers spend 60% of their time in `state`, at the hot line."""
    marked, _ = hot_run(hot)
    run = timeline([back_to_back(40, 0.25)] * lanes, shares={"compute": 0.4, state: 0.6})
    run.sources, run.excerpts, run.frames, run.stacks = marked.sources, marked.excerpts, marked.frames, marked.stacks
    for worker in run.workers:
        worker.samples = [Sample(1, state, worker.ledger.totals[state], worker.ledger.buckets[state])]
    return analyze(run).findings


@pytest.mark.parametrize(
    ("line", "beneath", "title"),
    [
        ("gate.wait()", f"threading.py:wait threading.py:_wait {SYNCHRONIZE}:wait", "for each other at a barrier"),
        ("ready.wait()", f"{SYNCHRONIZE}:wait {SYNCHRONIZE}:wait", "for a signal"),
        ("slots.acquire()", "threading.py:acquire threading.py:wait", "queue up for a lock"),
        ("lock.acquire()", "", "queue up for a lock"),
    ],
)
def test_a_barrier_and_an_event_are_not_called_locks(line, beneath, title):
    [finding] = waiting(Hot(f"def work():\n    {line}  # hot\n", f"hot {beneath}"), "lock_wait")

    assert (finding.id, finding.place.line) == ("lock-contention", 2)
    assert finding.title.endswith(title)
    assert ("lock" in finding.advice) == ("lock" in title)


@pytest.mark.parametrize(
    ("opening", "sql", "is_found"),
    [
        ("sqlite3.connect('all.db')", "'insert into t values (?)', (item,)", True),
        ("sqlite3.connect('all.db')", "f'UPDATE t SET n = {item}'", True),
        ("sqlite3.connect('all.db')", "'select * from t'", False),
        ("sqlite3.connect(f'{item}.db')", "'insert into t values (1)'", False),
        ("psycopg.connect('dbname=all')", "'insert into t values (1)'", False),
    ],
)
def test_more_workers_are_not_advised_where_they_wait_for_sqlites_one_writer(opening, sql, is_found):
    code = f"def work(item):\n    db = {opening}\n    db.execute({sql})  # hot\n"

    [finding] = waiting(Hot(code), "io")

    assert (finding.title == SQLITE, finding.id == "io-bound") == (is_found, not is_found)


def at_line(owner, stack, state):
    owner.samples = [Sample(stack, state, owner.ledger.totals[state], owner.ledger.buckets[state])]


@pytest.mark.parametrize(
    ("loop", "advice"),
    [
        ("    result = pool.map_async(work, n)  # send\n    while not result.ready():\n    ", "Call `wait()`"),
        ("    pool.apply_async(work, (n,))  # send\n", "delete this pause"),
    ],
)
def test_a_sleep_of_the_main_process_is_not_work_to_move_into_the_tasks(loop, advice):
    rounds = [(start, start + 0.2) for start in range(10)]
    run = timeline([rounds] * 2, driver=[(0, 10, {"io": 1.0})], wall_s=10, submitted=tuple(range(10)))
    places = record_source(run, f"for n in items:\n{loop}    time.sleep(1)  # pause\n")
    run.frames[run.stacks[0][-1]] = places["pause"]
    run.submissions[0].place = run.groups[0].place = places["send"]
    at_line(run.threads[0], 0, "io")

    finding = analyze(run).findings[0]

    assert (finding.place, finding.saving_s) == (places["pause"], pytest.approx(8, rel=0.1))
    assert advice in finding.advice


@pytest.mark.parametrize(
    ("on_empty", "idle_s", "is_found"), [("break", 5, True), ("continue", 5, False), ("break", 2, False)]
)
def test_workers_that_end_on_a_timeout_make_the_job_wait_for_it(on_empty, idle_s, is_found):
    run = timeline([back_to_back(8, 0.25)] * 2, wall_s=2 + idle_s)
    code = (
        f"while True:\n    try:\n        item = inbox.get(timeout=5)  # wait\n    except Empty:\n        {on_empty}\n"
    )
    run.frames[run.stacks[1][-1]] = record_source(run, code)["wait"]
    for worker in run.workers:
        at_line(worker, 1, "queue_wait")

    savings = [each.saving_s for each in analyze(run).findings if "timeout" in each.title]

    assert savings == [pytest.approx(5, rel=0.05)] * is_found


@pytest.mark.parametrize(("settings", "is_found"), [("verbose=1", True), ("n_jobs=1", False), ("**options", False)])
def test_parallel_without_n_jobs_is_told_to_use_the_cores(settings, is_found):
    run = timeline([[(0, 10)]], driver=[(0, 10, {"compute": 1.0})], cores=2)
    line = record_source(run, f"Parallel({settings})(calls)  # send\n")["send"]
    run.frames, run.stacks = [line, Place("/site-packages/joblib/parallel.py", 1, "_get_sequential_output")], [[0, 1]]
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], [Submission(line, "Parallel", 1)]

    code = [finding.advice.splitlines()[-1] for finding in analyze(run).findings]

    assert code == ["Parallel(verbose=1, n_jobs=-1)(calls)"] * is_found


@pytest.mark.parametrize(("cores_used", "verdict"), [(1.0, "starvation"), (1.9, "healthy")])
def test_a_librarys_wait_for_its_own_threads_is_the_drivers_work_and_loses_only_unused_cores(cores_used, verdict):
    tasks = [(start / 4, start / 4 + 0.01) for start in range(40)]
    run = timeline([tasks] * 2, driver=[(0, 10, {"compute": 1.0})], wall_s=10, submitted=[span[0] for span in tasks])
    run.frames.append(Place("/lib/concurrent/futures/_base.py", 1, "result"))
    run.stacks[0].append(len(run.frames) - 1)
    run.threads[0].samples[0].evidence = (0, "helped", "lock")
    busy = timeline([[(0, 10)]], driver=[(0, 10, {"compute": cores_used})]).processes[0]
    run.processes[0].cpu, run.processes[0].cpu_s = busy.cpu, busy.cpu_s

    assert analyze(run).verdict == verdict


@pytest.mark.parametrize(
    ("call", "library", "is_found"),
    [("step", "numpy/linalg.py:solve", True), ("step", "duckdb/run.py:query", False), ("cv2.blur", "", False)],
)
def test_only_native_threads_that_spin_are_worth_limiting(call, library, is_found):
    marked, _ = hot_run(Hot(f"def work():\n    {call}()  # hot\n", f"hot {library}"))
    run = timeline([back_to_back(40, 0.25)] * 2, shares={"compute": 0.5, "cpu_wait": 0.5})
    run.frames, run.stacks, run.sources = marked.frames, marked.stacks, marked.sources
    for process in run.processes[1:]:
        process.native_cpu_s, process.over_time = 5.0, {"native_cpu_s": process.cpu}
        process.cpu = timeline([[(0, 10)]]).processes[1].cpu

    assert [finding.id for finding in analyze(run).findings] == ["oversubscription"] * is_found


@pytest.mark.parametrize(
    ("call_share", "has_threads", "verdict"),
    [(1.0, True, "healthy"), (0.3, True, "starvation"), (1.0, False, "starvation")],
)
def test_a_step_of_the_main_process_that_fills_the_cores_starves_nobody(call_share, has_threads, verdict):
    tasks = [(10 + start, 10 + end) for start, end in back_to_back(40, 0.25)]
    run = timeline([tasks] * 2, driver=[(0, 10, {"compute": 1.0})], submitted=(10.0,))
    run.threads[0].samples[0].call_share, driver = call_share, run.processes[0]
    if has_threads:
        driver.over_time = {"native_cpu_s": driver.cpu}
        driver.cpu = timeline([tasks], driver=[(0, 10, {"compute": 2.0})]).processes[0].cpu

    diagnosis = analyze(run)

    assert diagnosis.verdict == verdict
    assert ("10.0 s in which a library's own threads worked" in diagnosis.summary) == (verdict == "healthy")


@pytest.mark.timing
@pytest.mark.light
def test_threads_that_are_joined_at_once_are_told_apart_though_they_share_an_ident(tmp_path):
    source = """
        import time
        from threading import Thread

        def fetch():
            time.sleep(0.4)

        for _ in range(7):
            thread = Thread(target=fetch)
            thread.start()
            print(thread.name)
            thread.join()
    """
    report = run_script(tmp_path, source).json

    assert [finding["title"] for finding in report["findings"]] == ["The threads run one after another"]


def test_a_spill_that_is_told_from_before_the_first_call_is_put_down_to_that_call():
    run = timeline([back_to_back(40, 0.25)] * 2, shares={"compute": 0.4, "io": 0.6}, submitted=(1.0,))
    run.submissions.append(Submission(None, "Cluster", 1, times=[0.0], starts_workers=True))
    for worker in run.workers:
        worker.counters = {"spill_s": 6.0, "spill_write_bytes": 4e9}

    finding = analyze(run).findings[0]

    assert (finding.id, finding.place) == ("memory-pressure", SUBMIT)


@pytest.mark.parametrize(("limit", "advised"), [("2", "slots = Semaphore(4)"), ("1", None), ("n_allowed()", None)])
def test_a_semaphore_is_a_limit_to_raise_and_not_a_lock_to_avoid(limit, advised):
    code = f"def main():\n    slots = Semaphore({limit})  # made\ndef work(slots):\n    with slots: go()  # hot\n"

    [finding] = waiting(Hot(code), "lock_wait", lanes=4)

    assert finding.title.endswith("semaphore" if advised else "lock")
    assert (finding.advice.splitlines()[-1] == advised) == bool(advised)


@pytest.mark.parametrize(("put", "is_found"), [("db", True), ("link_of(db)", False)])
def test_a_wait_for_what_other_tasks_borrowed_is_no_wait_for_work(put, is_found):
    code = f"def work():\n    db = spare.get()  # hot\n    use(db)\n    spare.put({put})\n"

    titles = [finding.title for finding in waiting(Hot(code), "queue_wait", lanes=4)]

    assert (titles == ["Workers queue up for `spare`"]) == is_found


@pytest.mark.parametrize(
    ("line", "verdict"), [("while not stop.wait(1): beat()", "inconclusive"), ("ready.wait()", "lock-contention")]
)
def test_a_heartbeat_that_sleeps_on_an_event_waits_for_no_signal(line, verdict):
    run = timeline([[(0, 10)]] * 2, shares={"lock_wait": 0.99, "compute": 0.01})
    run.frames[run.stacks[1][-1]] = record_source(run, f"def work():\n    {line}  # waits\n")["waits"]

    assert analyze(run).verdict == verdict


@pytest.mark.timing
def test_threads_that_only_stand_by_beside_a_busy_main_thread_are_no_workers(tmp_path):
    source = """
        import threading, time
        stop = threading.Event()
        def report():
            while not stop.wait(0.5):
                pass
        def beat():
            while True:
                time.sleep(0.5)
        for helper in (report, beat):
            threading.Thread(target=helper, daemon=True).start()
        while time.process_time() < 1.5:
            sum(range(10_000))
        stop.set()
    """

    assert run_script(tmp_path, source).json["workers"] == []


def test_a_sleep_between_the_items_for_threads_is_no_work_to_move_into_them():
    rounds = [(start, start + 0.2) for start in range(10)]
    run = timeline([rounds] * 2, driver=[(0, 10, {"io": 1.0})], wall_s=10, groups=[], tasks=[], submissions=[])
    places = record_source(run, "for n in items:\n    todo.put(n)\n    time.sleep(1)  # pause\n")
    run.frames[run.stacks[0][-1]] = places["pause"]
    at_line(run.threads[0], 0, "io")
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks = "threading", True, None

    assert "delete this pause" in analyze(run).findings[0].advice


@pytest.mark.parametrize(("driver", "is_found"), [([(0, 10, {"compute": 1.0})], False), ([], True)])
def test_uploads_beside_a_main_process_that_computes_all_along_hold_nothing_up(driver, is_found):
    run = timeline([back_to_back(20, 0.5)] * 2, shares={"io": 1.0}, driver=driver, cores=2)

    assert any(finding.id == "io-bound" for finding in analyze(run).findings) == is_found


@pytest.mark.parametrize(("programs_cpu_s", "is_found"), [(9.0, False), (0.0, True)])
def test_threads_that_read_the_output_of_a_busy_program_hold_nothing_up(programs_cpu_s, is_found):
    run = timeline([[(0, 10)]] * 2, shares={"io": 1.0}, groups=[], tasks=[], submissions=[], cores=2)
    run.processes.append(replace(run.processes[0], pid=99, role="other", cpu_s=programs_cpu_s))
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks = "threading", True, None

    assert any(finding.id == "io-bound" for finding in analyze(run).findings) == is_found


@pytest.mark.parametrize(
    ("step", "main_does", "verdict"),
    [("beat()", "io", "inconclusive"), ("todo.get()", "io", "io-bound"), ("beat()", "queue_wait", "io-bound")],
)
def test_a_heartbeat_that_sleeps_beside_a_main_thread_that_reads_is_no_task(step, main_does, verdict):
    run = timeline([[(0, 10)]] * 2, shares={"io": 0.99, "compute": 0.01}, driver=[(0, 10, {main_does: 1.0})])
    code = f"def work():\n    while True:\n        {step}\n        time.sleep(1)  # waits\n"
    run.frames[run.stacks[1][-1]] = record_source(run, code)["waits"]
    run.groups, run.tasks, run.submissions, run.engines = [], [], [], ["threading"]
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks = "threading", True, None

    assert analyze(run).verdict == verdict


@pytest.mark.timing
@pytest.mark.light
def test_work_on_the_event_loops_of_a_cluster_is_named(tmp_path):
    source = """
        import time
        from distributed import Client
        def crunch():
            began = time.thread_time()
            while time.thread_time() - began < 2:
                sum(range(10_000))
        if __name__ == "__main__":
            with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
                client.run(crunch)
    """
    report = run_script(tmp_path, source).json

    assert (report["verdict"], report["blind_spots"]) == ("inconclusive", [])
    assert "outside any task, in `crunch`" in report["summary"]
