"""A main process that goes through large data before any task runs."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.operations import Operation
from diagnose.recording.place import Place
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

HASHING = ["tokenize", "hash_buffer"]


def findings(code, functions, seconds=8):
    run = timeline([back_to_back(40, 0.25, start=seconds)] * 2, driver=[(0, seconds, {"compute": 1.0})])
    line = record_source(run, code)["line"]
    run.frames = [*run.frames, line, *(Place("/env/site-packages/dask/core.py", 1, name) for name in functions)]
    run.stacks[0] = list(range(2, len(run.frames)))
    run.operations = [Operation(line, "from_pandas", rows="each")]
    return analyze(run).findings


@pytest.mark.parametrize(
    ("code", "functions", "advice"),
    [
        ("a = da.from_array(x, chunks=9)  # line", ["from_array", *HASHING], "da.from_array(x, chunks=9, name=False)"),
        ("futures = c.map(f, tables)  # line", ["map", *HASHING], "futures = c.map(f, tables, pure=False)"),
        ("t = read().persist()\nt[t.a == 1]  # line", ["__getitem__", *HASHING], "go on with plain pandas."),
        ("a = da.from_array(x, name=False)  # line", ["from_array"], "work on it with plain NumPy."),
        ("for _ in y:\n    a = da.from_array(x)  # line", ["from_array"], "or wrap it once, above the loop."),
    ],
)
def test_the_line_is_named_with_a_way_out(code, functions, advice):
    [finding] = findings(code, functions)

    assert finding.id == "scheduler-overhead"
    assert finding.advice.endswith(advice)
    assert finding.saving_s == pytest.approx(8, rel=0.05)


def test_a_brief_look_at_the_data_is_no_fault():
    assert findings("a = da.from_array(x)  # line", ["from_array", *HASHING], seconds=0.2) == []
