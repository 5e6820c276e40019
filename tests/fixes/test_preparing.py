"""The advice for a line, made into an edit that prepares something once above its loop."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.edits import edited, output_of
from tests.support.hot_code import Hot, hot_run

VECTOR = ("1-d array", None)
JOBS = {
    "window": (
        ["windows = np.sqrt(data)", "out = [np.mean(windows[i - 5 : i]) for i in range(5, 300)]!"],
        {"variables": {"windows": VECTOR}},
    ),
    "positions": (
        ["rows = data % 250", "out = [data[rows == k].sum() for k in range(250)]!"],
        {"variables": {"rows": VECTOR}, "instruction": "operator"},
    ),
    "deque": (
        ["todo, out = list(data), []", "while todo:", "    out.append(todo.pop(0))!"],
        {"variables": {"todo": ("list", 9_000)}, "instruction": "call"},
    ),
    "index in a test": (
        ["names, out = list(data), []", "for n in data:", "    if names.index(n) % 2:!", "        out.append(n)"],
        {"variables": {"names": ("list", 9_000)}, "instruction": "call"},
    ),
    "product": (
        ["m, out = np.eye(3) * 2, np.ones(3)", "for _ in range(9):", "    out = m.T @ m @ out!"],
        {"variables": {"m": ("2-d array", None), "out": VECTOR}, "instruction": "operator"},
    ),
}


def job(lines):
    body = "\n".join(f"    {line}" for line in lines)
    return f"import numpy as np\ndef work(data):\n{body}\n    return out\nprint(np.round(work(np.arange(300)), 9))\n"


def edits_of(lines, how):
    remedy = analyze(hot_run(Hot(job(lines).replace("!", "  # hot"), **how))[0]).findings[0].remedy
    return edited(job(lines).replace("!", "  # here"), remedy.action, text=remedy.text)


@pytest.mark.parametrize("name", JOBS)
def test_the_edit_keeps_the_output(name):
    lines, how = JOBS[name]
    before = job(lines).replace("!", "")

    [after] = edits_of(lines, how)

    assert len(after.splitlines()) > len(before.splitlines())
    assert output_of(after) == output_of(before)


def test_a_table_of_a_list_that_the_loop_adds_to_is_not_made_once():
    lines = ["names, out = [], []", "for n in data:", "    names.append(n)", "    out.append(names.index(n))!"]

    assert edits_of(lines, JOBS["index in a test"][1]) == []


def test_the_synchronous_scheduler_becomes_threads_wherever_it_is_set():
    [after] = edited('dask.config.set(scheduler="sync")\nx.compute()  # here\n', "use-workers")

    assert after.startswith('dask.config.set(scheduler="threads")\n')
