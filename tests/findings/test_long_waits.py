"""Tasks that are long because they wait, or because of how they are handed out: cutting them up would not help."""

import textwrap

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

RETRYING = "Calls fail, and the job sleeps before it tries again"
IN_BATCHES = "Each batch waits for its slowest task"
ONE_LONG = [[(0, 40)], back_to_back(20, 0.5)]


def waiting_in(body, lanes, beneath=""):
    run = timeline(lanes, shares={"io": 1.0})
    code = f"def fetch(url):\n{textwrap.indent(body, '    ')}\npool.map(fetch, urls)  # send\n"
    places = record_source(run, code)
    run.groups[0].name = "fetch"
    run.frames = [run.frames[0], places["wait"], *([Place(f"/lib/{beneath}", 1, "sleep")] if beneath else [])]
    run.stacks[1] = list(range(1, len(run.frames)))
    run.submissions[0].place = run.groups[0].place = places["send"]
    for worker in run.workers:
        worker.samples = [Sample(1, "io", worker.ledger.totals["io"], worker.ledger.buckets["io"])]
    return analyze(run).findings


@pytest.mark.parametrize(
    ("body", "beneath"),
    [
        ("for n in range(9):\n try:\n  return get(url)\n except OSError:\n  time.sleep(2**n)  # wait", ""),
        ("for attempt in range(9):\n if page := get(url):\n  return page\n sleep(1)  # wait", ""),
        ("return get(url)  # wait", "tenacity/nap.py"),
        ("return get(url)  # wait", "urllib3/util/retry.py"),
    ],
)
@pytest.mark.parametrize("lanes", [ONE_LONG, [back_to_back(40, 1.0)] * 2], ids=["one-task", "all-tasks"])
def test_pauses_between_tries_are_named_and_get_no_more_workers(body, beneath, lanes):
    [finding] = waiting_in(body, lanes, beneath)

    assert (finding.id, finding.title, finding.severity) == ("io-bound", RETRYING, "critical")
    assert finding.saving_s == pytest.approx(36, rel=0.05)


@pytest.mark.parametrize(
    "body",
    [
        "while True:\n if is_done(url):\n  return\n time.sleep(1)  # wait",
        "for attempt in range(9):\n time.sleep(1)  # wait\n if page := get(url):\n  return page",
        "while True:\n try:\n  return todo.get_nowait()\n except queue.Empty:\n  time.sleep(1)  # wait",
        "for attempt in range(9):\n try:\n  return get(url)  # wait\n except OSError:\n  time.sleep(1)",
    ],
)
def test_other_waits_in_such_loops_are_not_called_failures(body):
    titles = [finding.title for finding in waiting_in(body, [back_to_back(40, 1.0)] * 2)]

    assert titles
    assert RETRYING not in titles


def test_a_long_task_that_waits_gets_a_timeout():
    finding = waiting_in("return get(url)  # wait", ONE_LONG)[0]

    assert finding.id == "straggler"
    assert "It waited mostly at train.py:2." in finding.evidence
    assert "a timeout of about 2.5 s" in finding.advice


def in_rounds(code):
    lanes = [
        back_to_back(8, 4.99, every=5),
        [(5 * n + at / 2, 5 * n + at / 2 + 0.5) for n in range(8) for at in (0, 1)],
    ]
    run = timeline(lanes, submitted=(0, *(5 * n - 0.005 for n in range(1, 8))))
    run.submissions[0].place = run.groups[0].place = record_source(run, code)["send"]
    return analyze(run).findings[0]


@pytest.mark.parametrize(
    ("code", "advised"),
    [
        ("for i in range(0, 24, 3):\n out += pool.map(f, files[i : i + 3])  # send", "out += pool.map(f, files)"),
        ("for part in batched(files, 3):\n out = pool.map(f, part)  # send\n save(out)", "out = pool.map(f, files)"),
        (
            "for i in starts:\n ps = [Process(args=[n]) for n in files[i : i + 3]]\n"
            " for p in ps:\n  p.start()  # send\n for p in ps:\n  p.join()",
            "give `files` to a pool of 2",
        ),
    ],
)
def test_batches_that_need_nothing_of_each_other_are_handed_out_at_once(code, advised):
    finding = in_rounds(code)

    assert (finding.id, finding.title) == ("straggler", IN_BATCHES)
    assert advised in finding.advice
    assert finding.saving_s == pytest.approx(16, rel=0.1)


@pytest.mark.parametrize(
    "code",
    [
        "for i in starts:\n steps = pool.map(partial(f, w), rows[i : i + 3])  # send\n w -= sum(steps)",
        "for i in starts:\n steps = pool.map(model.f, rows[i : i + 3])  # send\n model.update(steps)",
        "for i in starts:\n w = sum(pool.map(partial(f, w), rows[i : i + 3]))  # send",
        "for generation in range(8):\n scores = pool.map(f, population)  # send",
    ],
)
def test_rounds_that_build_on_each_other_are_kept(code):
    assert in_rounds(code).title == "One long task holds up the rest"


@pytest.mark.timing
@pytest.mark.light
def test_a_callback_that_waits_is_the_cause(tmp_path):
    source = """
        import time
        from multiprocessing import Pool

        def work(n):
            return sum(range(300_000))

        def save(result):
            time.sleep(0.05)

        if __name__ == "__main__":
            with Pool(2) as pool:
                for each in [pool.apply_async(work, [n], callback=save) for n in range(50)]:
                    each.get()
    """
    finding = analyze(run_script(tmp_path, source).run).findings[0]

    assert (finding.title, finding.place.function) == ("A callback holds up the results", "save")
    assert "at the end of `work`" in finding.advice


@pytest.mark.timing
@pytest.mark.parametrize("cancels", [False, True])
@pytest.mark.light
def test_a_search_that_has_its_answer_is_told_to_cancel_the_rest(tmp_path, cancels):
    source = f"""
        import time
        from concurrent.futures import ThreadPoolExecutor, as_completed
        def search(n):
            time.sleep(0.05)
            return n == 2
        with ThreadPoolExecutor(2) as pool:
            for future in as_completed([pool.submit(search, n) for n in range(120)]):
                if future.result():
                    {"pool.shutdown(cancel_futures=True)" if cancels else "pass"}
                    break
    """
    advice = [finding["advice"] for finding in run_script(tmp_path, source).json["findings"]]

    assert any(each.endswith("pool.shutdown(cancel_futures=True)") for each in advice) != cancels


def test_a_parallel_call_that_sets_itself_up_in_each_pass_is_moved_above_its_loop():
    closing = [(n + 0.1, n + 1, {"startup": 1.0}) for n in range(40)]
    run = timeline([back_to_back(40, 0.1, every=1.0)] * 2, driver=closing, submitted=range(40), wall_s=40)
    places = record_source(run, "for x in rounds:\n    out = Parallel(2)(calls)  # send\n")
    run.frames[0] = run.submissions[0].place = run.groups[0].place = places["send"]
    run.submissions[0].api = "Parallel"
    for worker in run.workers:
        worker.engine = "joblib"
    run.threads[0].samples = [Sample(0, "startup", 36.0, run.threads[0].ledger.buckets["startup"])]

    finding = analyze(run).findings[0]

    assert (finding.id, finding.saving_s) == ("startup-overhead", pytest.approx(35, rel=0.1))
    assert finding.advice.splitlines()[1:] == [
        "with Parallel(2) as parallel:",
        "    for x in rounds:",
        "        out = parallel(calls)",
    ]
