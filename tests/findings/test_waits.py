"""Waits that look alike in the ledger, and need different advice."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample
from tests.support.command import run_script
from tests.support.hot_code import Hot, hot_run
from tests.support.timelines import back_to_back, timeline

SYNCHRONIZE = "multiprocessing/synchronize.py"
SQLITE = "Workers take turns to write to one SQLite file"


def waiting(hot, state):
    """The findings of a run whose workers spend 60% of their time in `state`, at the hot line."""
    marked, _ = hot_run(hot)
    run = timeline([back_to_back(40, 0.25)] * 2, shares={"compute": 0.4, state: 0.6})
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


@pytest.mark.timing
def test_threads_that_are_joined_at_once_are_told_apart_though_they_share_an_ident(tmp_path):
    source = """
        import time
        from threading import Thread

        def fetch():
            time.sleep(0.4)

        for _ in range(7):
            thread = Thread(target=fetch)
            thread.start()
            thread.join()
    """
    report = run_script(tmp_path, source).json

    assert [finding["title"] for finding in report["findings"]] == ["The threads run one after another"]
