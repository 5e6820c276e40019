"""Waits that more workers alone would not overlap."""

import threading

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

FETCH = "def fetch(url):\n    time.sleep(1)  # wait\n"
SEND = "with Pool(2) as pool:\n    pool.map({})  # send\n"
TWO_TASKS = [[(0, 40)]] * 2


def waiting(code, stack, lanes=TWO_TASKS, call="crawl, parts", **fields):
    """A run whose workers wait all the time, beneath the marked lines in `stack`."""
    run = timeline(lanes, shares={"io": 1.0}, **fields)
    places = record_source(run, FETCH + code + SEND.format(call))
    run.frames = [run.frames[0], *(places.get(name) or Place(f"/lib/{name}", 1, name) for name in stack.split())]
    run.groups[0].name = call.partition(",")[0]
    run.stacks[1] = list(range(1, len(run.frames)))
    run.submissions[0].place = run.groups[0].place = places["send"]
    for worker in run.workers:
        worker.samples = [Sample(1, "io", worker.ledger.totals["io"], worker.ledger.buckets["io"])]
    return run


def without_workers(run):
    run.threads[0].samples = run.workers[0].samples
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], []
    return run


@pytest.mark.parametrize(
    "body",
    [
        ["found = []", "for url in urls:", "    found.append(fetch(url))  # call", "return found"],
        ["found = []", "for n, url in enumerate(urls):", "    found += [fetch(url=url)]  # call", "return found"],
        ["return [fetch(url) for url in urls]  # call"],
        ["return list(fetch(url) for url in urls)  # call"],
    ],
)
def test_the_advice_for_a_loop_inside_a_task_runs_and_overlaps_its_calls(body):
    lines = "".join(f"    {line}\n" for line in body)
    [finding] = analyze(waiting(f"def crawl(urls):\n{lines}", "call wait")).findings
    assert (finding.id, finding.saving_s) == ("io-bound", pytest.approx(30, rel=0.05))

    advised = finding.advice.splitlines()[1:]
    followed = [body[0], *advised, body[-1]] if len(body) > 1 else advised
    four_at_once = threading.Barrier(4, timeout=20)
    names = {"fetch": lambda url: (four_at_once.wait(), url.upper())[1]}
    exec("def crawl(urls):\n" + "".join(f"    {line}\n" for line in followed), names)

    assert names["crawl"](iter("abcd")) == list("ABCD")


@pytest.mark.parametrize(
    ("body", "stack", "advice"),
    [
        ("for n in urls:\n  url = link(n)\n  fetch(url)  # call", "call wait", "Move the body of the loop"),
        ("for url in urls:\n  if url:\n    fetch(url)  # call", "call wait", "Move the body of the loop"),
        ("import web\nfor url in urls:\n  web.get(url)  # call", "call get", "threads.submit(web.get, url)"),
        ("for url in urls:\n  cursor.execute(url)  # call", "call execute", "Cut the work into at least 8"),
        ("for n in urls:\n  page = fetch(page, n)  # call", "call wait", "Cut the work into at least 8"),
        ("for url in urls:\n  if fetch(url):  # call\n    break", "call wait", "Cut the work into at least 8"),
        ("table.url.apply(fetch)  # call", "call apply wait", "Cut the work into at least 8"),
        ("while urls:\n  fetch(urls.pop())  # call", "call wait", "Cut the work into at least 8"),
    ],
)
def test_only_calls_that_do_not_need_each_other_are_put_in_threads(body, stack, advice):
    lines = "".join(f"    {line}\n" for line in body.splitlines())

    [finding] = analyze(waiting(f"def crawl(urls):\n{lines}", stack)).findings

    assert finding.id == "io-bound"
    assert advice in finding.advice


def test_tasks_that_each_wait_once_and_all_at_once_are_healthy():
    diagnosis = analyze(waiting("", "wait", call="fetch, urls"))

    assert (diagnosis.verdict, diagnosis.findings) == ("healthy", [])


def test_large_chunks_are_named_beside_the_number_of_workers():
    run = waiting("", "wait", call="fetch, urls, 40")
    run.groups[0].items = 80

    [finding] = analyze(run).findings

    assert finding.advice.splitlines()[1:] == ["with Pool(8) as pool:", "pool.map(fetch, urls, 1)"]
    assert finding.saving_s == pytest.approx(30, rel=0.05)


@pytest.mark.parametrize("calls", [1, 40])
def test_a_call_for_every_two_tasks_is_named(calls):
    lanes = [back_to_back(40, 0.999, every=1)] * 2
    run = waiting("", "wait", lanes, "fetch, urls", submitted=tuple(map(float, range(calls))))

    [finding] = analyze(run).findings

    assert ("hand out the work of all" in finding.advice) == (calls > 1)
    assert finding.saving_s == pytest.approx(30, rel=0.05)


def test_a_job_without_workers_gets_its_own_loop_rewritten():
    code = "for url in urls:\n    fetch(url)  # call\n"
    run = without_workers(waiting(code, "call wait", driver=[(0, 40, {"io": 1.0})]))

    [finding] = analyze(run).findings

    assert "started = [(url, threads.submit(fetch, url)) for url in urls]" in finding.advice
    assert finding.saving_s == pytest.approx(30, rel=0.05)


def test_a_few_chains_of_waiting_tasks_on_many_threads_are_not_called_too_few_pieces():
    run = waiting("", "wait", [back_to_back(30, 1.0)] * 3 + [[(0, 0.01)]] * 5, cores=2)
    for task in run.tasks:
        task.key = 100 * task.worker + round(task.start)
        task.needs = [task.key - 1] if task.start else []

    finding = analyze(run).findings[0]

    assert "form chains" in finding.evidence[0]
    assert "about 3 at a time" in finding.evidence[0]


@pytest.mark.parametrize(
    ("line", "beneath", "advised"),
    [
        ("pages = list(map(fetch, urls))", "", "pages = list(threads.map(fetch, urls))"),
        ('table["page"] = table.url.apply(fetch)', "series.py", 'table["page"] = list(threads.map(fetch, table.url))'),
        ("total = table.url.apply(fetch).sum()", "series.py", None),
        ('table["page"] = table.apply(fetch)', "frame.py", None),
    ],
)
def test_a_plain_map_or_a_new_column_is_given_threads(line, beneath, advised):
    run = without_workers(waiting(f"{line}  # call\n", f"call {beneath} wait", driver=[(0, 40, {"io": 1.0})]))

    [finding] = analyze(run).findings

    assert [text for text in finding.advice.splitlines() if "threads.map" in text] == [advised] * bool(advised)


@pytest.mark.parametrize(("body", "is_found"), [("while True: fetch(todo.get())", True), ("fetch(url)", False)])
def test_threads_started_by_hand_need_more_of_them_only_if_each_waits_many_times(body, is_found):
    run = waiting(f"def crawl(url):\n    {body}  # call\n", "call wait")
    run.tasks, run.groups, run.submissions = [], [], []
    for worker in run.workers:
        worker.engine, worker.is_thread, worker.tasks = "threading", True, None

    advice = [finding.advice for finding in analyze(run).findings]

    assert ["among 8 threads that run `crawl`" in text for text in advice] == [True] * is_found


@pytest.mark.timing
@pytest.mark.light
def test_a_collection_with_a_partition_for_each_thread_needs_more_of_both(tmp_path):
    source = """
        import time
        import dask.bag

        def fetch(page):
            time.sleep(0.1)
            return page

        pages = dask.bag.from_sequence(range(80), npartitions=2)
        pages.map(fetch).sum().compute(scheduler="threads", num_workers=2)
    """
    result = run_script(tmp_path, source)

    assert analyze(result.run).findings[0].advice.splitlines()[1:] == [
        'pages.map(fetch).sum().compute(scheduler="threads", num_workers=8)',
        "pages = dask.bag.from_sequence(range(80), npartitions=8)",
    ]


@pytest.mark.parametrize(
    ("code", "title"),
    [
        ("for row in rows:\n    db.commit()  # call\n", "The loop waits for the disk in every pass"),
        ("for row in rows:\n    os.fsync(log)  # call\n", "The loop waits for the disk in every pass"),
        ("for db in databases:\n    db.commit()  # call\n", "The job waits on disk, network or sleep"),
        ("for row in rows:\n    time.sleep(1)  # call\n", "The loop sleeps in every pass"),
        ("rows = db.execute(query)  # call\n", None),
    ],
)
def test_threads_are_not_advised_for_commits_pauses_or_a_single_wait(code, title):
    run = without_workers(waiting(code, "call", driver=[(0, 40, {"io": 1.0})]))

    assert [finding.title for finding in analyze(run).findings] == [title] * bool(title)


def test_a_commit_in_several_workers_keeps_its_last_wait():
    run = waiting("def crawl(rows):\n    for row in rows:\n        db.commit()  # call\n", "call")

    [finding] = analyze(run).findings

    assert finding.saving_s == pytest.approx(0.95 * 40, rel=0.01)


def test_an_executor_with_threads_to_spare_is_not_given_a_new_size():
    run = waiting("", "wait", [back_to_back(40, 0.999, every=1)] * 2, "fetch, urls", submitted=tuple(range(40)))
    run.processes[0].executor_size = 16

    [finding] = analyze(run).findings

    assert finding.advice.endswith("before you wait for any.")
