"""Waits that more workers alone would not overlap."""

import threading

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample
from diagnose.recording.place import Place
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

FETCH = "def fetch(url):\n    time.sleep(1)  # wait\n"
SEND = "with Pool(2) as pool:\n    pool.map({})  # send\n"
TWO_TASKS = [[(0, 40)]] * 2


def waiting(code, stack, lanes=TWO_TASKS, call="crawl, parts", **fields):
    """A run whose workers wait all the time, beneath the marked lines in `stack`."""
    run = timeline(lanes, shares={"io": 1.0}, **fields)
    places = record_source(run, FETCH + code + SEND.format(call))
    run.frames = [run.frames[0], *(places.get(name) or Place("/lib/web.py", 1, name) for name in stack.split())]
    run.stacks[1] = list(range(1, len(run.frames)))
    run.submissions[0].place = run.groups[0].place = places["send"]
    for worker in run.workers:
        worker.samples = [Sample(1, "io", worker.ledger.totals["io"], worker.ledger.buckets["io"])]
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

    assert ("the work of all passes" in finding.advice) == (calls > 1)
    assert finding.saving_s == pytest.approx(30, rel=0.05)


def test_a_job_without_workers_gets_its_own_loop_rewritten():
    run = waiting("for url in urls:\n    fetch(url)  # call\n", "call wait", driver=[(0, 40, {"io": 1.0})])
    run.threads[0].samples = run.workers[0].samples
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], []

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
