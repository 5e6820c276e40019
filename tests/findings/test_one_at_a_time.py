"""Workers that run one at a time are named however the wait is spelled, and the advice fits that spelling."""

import concurrent.futures

import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.pipelines.sides import queue_pipeline
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.pipelines.queues import name_of
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Payload, Sample, Submission
from diagnose.recording.place import Place
from tests.findings.test_advice import advice
from tests.support import made_up
from tests.support.source import record_source
from tests.support.timelines import SUBMIT, back_to_back, gauge, timeline

pytestmark = pytest.mark.quick

TAKES_FROM_QUEUE = """
    inbox = Queue()
    for n in items:
        job = Process(target=work, args=({argument}, inbox))
        job.start()  # starts
        last = inbox.get()  # waits
        job.join()
"""
WAITS_IN_HELPER = """
    def isolated(n):
        here, there = Pipe()
        job = Process(target=work, args=(there, n))
        job.start()  # starts
        return here.recv()  # waits
    for n in items:
        last = isolated({argument})  # calls
"""
STARTS_IN_HELPER = """
    def launch(n):
        job = Process(target=work, args=[n])
        job.start()  # starts
        return job
    for n in items:
        launch(n).join()  # waits
"""
POLLS = """
    for n in items:
        job = Process(target=work, args=n, kwargs=options)
        job.start()  # starts
        while job.is_alive():
            sleep(0.01)  # waits
"""
NO_LOOP = """
    first = Process(target=work, args=[1])
    first.start()  # starts
    first.join({limit})  # waits
    {between}
    second = Process(target=work, args=[last])
    second.start()  # starts too
    second.join()
"""


def wait_at(run, places, state="queue_wait"):
    stack = [places[name] for name in ("calls", "waits") if name in places]
    run.stacks.append(list(range(len(run.frames), len(run.frames) + len(stack))))
    run.frames = [*run.frames, *stack]
    driver = run.threads[0]
    driver.samples = [Sample(len(run.stacks) - 1, state, run.job.wall_s, driver.ledger.buckets["queue_wait"])]


def in_turn(code, count=40, cores_each=1):
    """Each process lives for one task of a second."""
    run = timeline([[(n, n + 1.0)] for n in range(count)], cores=4)
    for number, worker in enumerate(run.workers):
        worker.start, worker.end = number, number + 1.0
        worker.ledger.totals["queue_wait"] = 0.0
        del worker.ledger.buckets["queue_wait"]
    for process in run.processes[1:]:
        process.cpu = gauge(run, cores_each / count)
    places = record_source(run, code)
    wait_at(run, places, "io" if "sleep" in code else "queue_wait")
    starts = [place for name, place in places.items() if name.startswith("starts")]
    run.submissions = [Submission(place, "Process", count // len(starts), starts_workers=True) for place in starts]
    return analyze(run)


@pytest.mark.parametrize(
    ("code", "call"),
    [
        (TAKES_FROM_QUEUE, "work, n"),
        (WAITS_IN_HELPER, "work, n"),
        (STARTS_IN_HELPER, "work, n"),
        (POLLS, "work, *n, **options"),
    ],
)
def test_each_way_to_wait_for_a_process_is_named(code, call):
    [finding] = in_turn(code.format(argument="n")).findings

    assert (finding.title, finding.saving_s) == ("The processes run one after another", pytest.approx(30, rel=0.05))
    assert f"pool.submit({call})" in finding.advice


def test_two_processes_in_turn_are_named_without_a_loop():
    [finding] = in_turn(NO_LOOP.format(limit="", between=""), count=2).findings

    assert (finding.place.line, finding.saving_s) == (4, pytest.approx(1, rel=0.05))
    assert finding.advice.endswith("move this below the last `start()`:\nfirst.join()")


@pytest.mark.parametrize(("limit", "between"), [("60", ""), ("", "last = results.get()")])
def test_a_process_that_is_timed_or_feeds_the_next_is_rightly_waited_for(limit, between):
    findings = in_turn(NO_LOOP.format(limit=limit, between=between), count=2).findings

    assert "The processes run one after another" not in [finding.title for finding in findings]


def test_processes_whose_library_fills_the_cores_lose_nothing_by_taking_turns():
    diagnosis = in_turn(STARTS_IN_HELPER, cores_each=4)

    assert diagnosis.verdict == "healthy"
    assert "1 of 4 cores" not in diagnosis.summary


def test_one_process_for_each_of_two_cores_is_enough_to_tell():
    assert in_turn(STARTS_IN_HELPER, 2).verdict == "starvation"


def test_a_timer_between_the_start_and_the_join_hides_neither():
    code = "for job in jobs:\n    job.start()  # starts\n    timer.start()\n    job.join()  # waits"

    assert "for job in started: job.join()" in in_turn(code, 8).findings[0].advice


def test_the_pool_in_the_advice_gives_every_result():
    prose, before, each, after = in_turn(TAKES_FROM_QUEUE.format(argument="n")).findings[0].advice.splitlines()
    names = {"concurrent": concurrent, "work": abs}

    exec(f"{before.replace('Process', 'Thread')}\nfor n in (-1, -2):\n    {each}\n{after}", names)
    names["pool"].shutdown()

    assert "cannot pass on `inbox`" in prose
    assert names["results"] == [1, 2]


@pytest.mark.parametrize("code", [TAKES_FROM_QUEUE, WAITS_IN_HELPER])
def test_processes_that_each_need_the_last_result_could_not_run_together(code):
    assert in_turn(code.format(argument="last")).verdict == "healthy"


@pytest.mark.parametrize(
    "code",
    [
        "for n in items:\n    job.start()  # starts\n    sleep(1)  # waits",
        "for n in items:\n    job.start()  # starts\n    inbox.get(timeout=60)  # waits",
        "for n in items:\n    job.start()  # starts\nfor n in items:\n    timer.start()\n    inbox.get()  # waits",
        "def once():\n    job.start()  # starts\n    inbox.get()  # waits\nonce()  # calls",
    ],
)
def test_a_set_pace_a_time_limit_or_another_start_is_not_taken_for_it(code):
    assert "one after another" not in repr(in_turn(code).findings)


def advice_for_rounds(code, api, engine):
    run = timeline([back_to_back(20, 1.0, every=2), back_to_back(20, 1.0, start=1, every=2)])
    places = record_source(run, code)
    wait_at(run, {"waits": places["send"]} | places)
    run.submissions = [Submission(places["send"], api, 40)]
    for worker in run.workers:
        worker.engine = engine
    return tailor(View(run), made_up.finding(remedy=Remedy("submit-together", None, places["send"]))).advice


HELPER = """
    def score(n):
        with ProcessPoolExecutor(2) as e:
            return e.submit(work, n).result()  # send
    for n in items:
        last = score({argument})  # calls
"""
COMPUTES = """
    def score(n):
        return delayed(work)(n).compute()  # send
    for n in items:
        last = score({argument})  # calls
"""
QUEUES = "for n in items:\n    inbox.put({argument})  # send\n    last = outbox.get()  # waits"


def test_a_helper_that_waits_is_told_of_the_loop_that_calls_it():
    text = advice_for_rounds(HELPER.format(argument="n"), "Executor.submit", "futures")

    assert "the line train.py:6 calls it. Let it return `e.submit(work, n)` at once" in text
    assert "Make `ProcessPoolExecutor(2)` only once" in text


def test_a_helper_that_computes_is_to_return_the_recipe():
    code = "def score(n):\n    return graph(n).compute()  # send\ntotal = sum(map(score, items))  # calls"

    text = advice_for_rounds(code, "compute", "dask")

    assert "the line train.py:3 calls it. Let it return `graph(n)` without `compute()`" in text


def test_a_loop_over_two_queues_is_told_which_line_to_move():
    text = advice_for_rounds(QUEUES.format(argument="n"), "Queue.put", "multiprocessing")

    assert "Move `last = outbox.get()` (train.py:3) to a second loop" in text


@pytest.mark.parametrize(
    ("code", "api", "engine"),
    [(HELPER, "Executor.submit", "futures"), (QUEUES, "Queue.put", "multiprocessing"), (COMPUTES, "compute", "dask")],
)
def test_none_is_handed_over_at_once_if_it_needs_the_last_result(code, api, engine):
    assert "needs the `last` of the one before" in advice_for_rounds(code.format(argument="last"), api, engine)


def test_a_pool_that_moves_above_its_loop_takes_its_ending_along():
    code = """
        for n in items:
            pool = Pool(2)  # start
            out.append(pool.apply_async(work, (n,)))  # send
            pool.close()
            pool.join()
    """
    [prose] = advice(code, "submit-together", api="Pool.apply_async")

    assert "and `pool.close()` and `pool.join()` below it" in prose


def brief_rounds(task_s):
    """300 calls of 40 tasks, one call every 100 task lengths."""
    starts = [100 * task_s * call for call in range(300)]
    lane = [span for start in starts for span in back_to_back(20, task_s, start)]
    run = timeline([lane] * 2, shares={"compute": 0.5, "serialize": 0.5}, wall_s=30_000 * task_s)
    send = record_source(run, "for _ in epochs:\n    Parallel(n_jobs=2)(delayed(f)(x) for x in xs)  # send")["send"]
    run.groups[0].place = send
    run.submissions = [Submission(send, "Parallel", 300, times=starts)]
    run.payloads = [Payload("task", "ndarray", 12_000, 12_000 * 16_000, 16_000, 0.3, send)]
    for worker in run.workers:
        worker.engine = "joblib"
    return run


def test_calls_that_hold_less_work_than_joblibs_pause_are_run_without_workers():
    finding = analyze(brief_rounds(0.0001)).findings[0]

    assert finding.id == "scheduler-overhead"
    assert finding.advice.endswith("Parallel(n_jobs=1)(delayed(f)(x) for x in xs)")


def test_a_batch_is_no_larger_than_one_workers_part_of_a_call():
    run = brief_rounds(0.001)
    remedy = Remedy("batch", None, run.groups[0].place, 900, "Parallel")

    assert "batch_size=20)" in tailor(View(run), made_up.finding(remedy=remedy)).advice


@pytest.mark.parametrize(("given", "is_the_loop"), [("sizes[k]", True), ("last", False)])
def test_passes_that_each_wait_for_a_long_task_are_joined_if_they_are_independent(given, is_the_loop):
    starts = [4.0 * number for number in range(10)]
    run = timeline([[(at, at + 3.99) for at in starts], [span for at in starts for span in back_to_back(2, 0.2, at)]])
    code = f"for k in ks:\n    slow = p.apply_async(f, [{given}])  # send\n    last = slow.get()"
    send = run.groups[0].place = record_source(run, code)["send"]
    run.submissions = [Submission(send, "Pool.apply_async", 10, times=[at - 0.001 for at in starts[1:]])]

    finding = analyze(run).findings[0]

    assert finding.id == "straggler"
    assert finding.advice.startswith("Hand over every call of `f`") == is_the_loop


def test_a_queue_that_is_joined_for_each_item_is_joined_once():
    code = "for n in items:\n    todo.put(n)  # send\n    todo.join()  # waits"

    assert advice_for_rounds(code, "Queue.put", "multiprocessing").endswith("Call it only once, below the loop.")


@pytest.mark.parametrize(("putting", "is_found"), [("todo.put(n)", True), ("for m in n: todo.put(m)", False)])
def test_threads_that_get_one_item_at_a_time_are_known_by_the_loop(putting, is_found):
    lanes = [back_to_back(10, 1.0, start=number, every=4) for number in range(4)]
    run = timeline(lanes, shares={"io": 1.0}, groups=[], tasks=[], submissions=[])
    wait_at(run, record_source(run, f"for n in items:\n    {putting}\n    todo.join()  # waits"))
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks = "threading", True, None

    savings = [each.saving_s for each in analyze(run).alarms if "only once, below the loop" in each.advice]

    assert savings == [pytest.approx(30, rel=0.05)] * is_found


@pytest.mark.parametrize(("in_compiled_code", "savings"), [(1.0, [20]), (0.0, [])])
def test_threads_that_compute_one_item_at_a_time_gain_only_in_compiled_code(in_compiled_code, savings):
    lanes = [back_to_back(20, 1.0, start=number, every=2) for number in range(2)]
    run = timeline(lanes, cores=2, groups=[], tasks=[], submissions=[])
    wait_at(run, record_source(run, "for n in items:\n    todo.put(n)\n    finished.get()  # waits"))
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks, worker.process = "threading", True, None, 0
        for sample in worker.samples:
            sample.outside_share, sample.call_share = 1.0, in_compiled_code

    found = [each.saving_s for each in analyze(run).alarms if "before it puts the next" in each.evidence[0]]

    assert found == pytest.approx(savings, rel=0.1)


def test_a_loop_over_pipes_is_cut_in_two():
    code = "for end in ends:\n    end.send(1)  # send\n    total += end.recv()  # waits"

    _, *lines = advice_for_rounds(code, "send", "multiprocessing").splitlines()

    assert [line.partition("   #")[0].strip() for line in lines] == [
        "for end in ends:",
        "end.send(1)",
        "for end in ends:",
        "total += end.recv()",
    ]


def test_threads_that_wait_for_a_result_under_a_lock_are_told_of_the_lock():
    code = "lock = Lock()\ndef handle(n):\n    with lock:\n        out.append(e.submit(f, n).result())  # send"

    assert "while it holds `lock`" in advice_for_rounds(code, "Executor.submit", "futures")


@pytest.mark.parametrize(("items", "limit"), [(40, "`work` in W2"), (80, None)])
def test_workers_of_one_function_are_steps_if_each_passes_on_every_item(items, limit):
    run = timeline([back_to_back(40, 0.05), back_to_back(40, 1.0)])
    run.submissions = [Submission(SUBMIT, "Queue.put", n, process=by) for by, n in enumerate([items, 40, 40])]

    pipeline = queue_pipeline(View(run))

    assert (pipeline and name_of(pipeline.limit)) == limit


@pytest.mark.parametrize(("lane", "role"), [(back_to_back(40, 1.0), "middle step"), ([(0, 40)], "producer")])
def test_a_worker_that_takes_items_is_no_producer(lane, role):
    run = timeline([lane], cores=2, submissions=[])
    wait_at(run, {"calls": SUBMIT, "waits": Place("/lib/multiprocessing/queues.py", 1, "get")})

    assert queue_pipeline(View(run)).role == role
