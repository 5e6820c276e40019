import contextlib
import math
import os
import sqlite3
import stat
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnose.errors import DiagnoseError
from diagnose.recording.model import (
    MAX_BUCKETS,
    Event,
    Job,
    Ledger,
    Payload,
    Process,
    Recording,
    Run,
    Sample,
    Series,
    SourceLine,
    Task,
    TaskGroup,
    Worker,
)
from diagnose.recording.place import Place
from diagnose.recording.storage import file
from diagnose.recording.storage.file import load, save


def a_run():
    ledger = Ledger({"compute": 2.0}, {"compute": Series(1, struct.pack("<2f", 1, 1))})
    return Run(
        Job(["python", "job.py"], 3.0),
        1.0,
        processes=[Process(1, "host", "worker", "python", 0, 3)],
        workers=[Worker("w", 0, "multiprocessing", 1, 3, ledger, samples=[Sample(0, "compute", 2)])],
        frames=[Place("job.py", 3, "f")],
        stacks=[[0]],
        groups=[TaskGroup("f", 1, 2.0, durations={-3: 1})],
        tasks=[Task(0, 0, 1, 3)],
        sources={"job.py": {3: SourceLine("f()")}},
    )


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a ?#% b"
    save(Recording([a_run(), a_run()], "1.0"), path)
    return path


def alter(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def test_round_trip_is_exact_and_private(path):
    assert load(path) == Recording([a_run(), a_run()], "1.0")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_lone_surrogates_nan_and_infinity_survive(path):
    run = a_run()
    run.sources["caf\udce9.py"] = {1: SourceLine("\ud800")}
    run.events = [Event(1, "x", facts={"nan": math.nan, "inf": -math.inf})]
    save(Recording([run], in_progress=True), path)
    assert repr(load(path).runs[0].events) == repr([Event(1.0, "x", facts={"nan": math.nan, "inf": -math.inf})])
    assert load(path).runs[0].sources == run.sources
    assert load(path).in_progress


def test_links_are_written_through_and_pipes_are_kept(tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to("real")
    save(Recording([a_run()]), link)
    assert link.is_symlink()
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(Recording([a_run()]), pipe)
        assert reader.read() == (tmp_path / "real").read_bytes()
    with pytest.raises(DiagnoseError, match="not a file"):
        load(pipe)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "newer format 2"),
        ("PRAGMA application_id = 0", "not a recording"),
        ("DELETE FROM runs WHERE position = 1", "runs are missing"),
        ("DELETE FROM recording", "damaged"),
        ("UPDATE runs SET data = 5", "damaged"),
    ],
)
def test_foreign_newer_or_incomplete_file_is_refused(path, statement, message):
    alter(path, statement)
    with pytest.raises(DiagnoseError, match=message):
        load(path)


def test_endless_view_is_never_run(path):
    alter(path, "DROP TABLE runs")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i position, i data FROM n"
    alter(path, f"CREATE VIEW runs AS {endless}")
    with pytest.raises(DiagnoseError, match="tables"):
        load(path)


@pytest.mark.parametrize(
    ("text", "message"), [(b" " * 10**7, "too large"), (b"[" * 10**5, "damaged")], ids=["big", "deep"]
)
def test_decompression_and_nesting_are_bounded(path, monkeypatch, text, message):
    monkeypatch.setattr(file, "MAX_BYTES", 10**6)
    alter(path, "UPDATE runs SET data = ?", zlib.compress(text))
    with pytest.raises(DiagnoseError, match=message):
        load(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: run.processes.clear(),
        lambda run: run.frames.clear(),
        lambda run: run.stacks.clear(),
        lambda run: run.groups.clear(),
        lambda run: run.workers.clear(),
        lambda run: run.events.append(Event(0, "x", worker=1)),
        lambda run: run.events.append(Event(math.nan, "x")),
        lambda run: run.gauges.update(x=Series(MAX_BUCKETS, bytes(4))),
        lambda run: run.gauges.update(x=Series(0, bytes(5))),
        lambda run: run.gauges.update(x=Series(0, struct.pack("<f", math.nan))),
        lambda run: run.groups[0].durations.update({10**6: 1}),
        lambda run: setattr(run.groups[0], "count", 10**400),
        lambda run: setattr(run.job, "wall_s", math.nan),
    ],
)
def test_run_that_contradicts_itself_is_refused(path, spoil):
    run = a_run()
    spoil(run)
    save(Recording([run]), path)
    with pytest.raises(DiagnoseError, match="damaged"):
        load(path)


def test_cut_or_corrupt_file_gives_the_same_runs_or_one_line(path):
    whole = path.read_bytes()
    # Most of a small file is padding.
    in_use = [offset for offset in range(len(whole)) if any(whole[max(offset - 4, 0) : offset + 4])]

    @settings(derandomize=True, database=None, deadline=None, max_examples=600)
    @given(st.sampled_from(in_use), st.none() | st.integers(1, 255))
    def check(offset, flip):
        rest = b"" if flip is None else bytes([whole[offset] ^ flip]) + whole[offset + 1 :]
        path.write_bytes(whole[:offset] + rest)
        try:
            assert load(path).runs == [a_run(), a_run()]
        except DiagnoseError as error:
            assert str(error).isprintable()

    check()


def test_names_from_a_newer_release_are_read_as_neutral(path):
    run = a_run()
    run.job.mode, run.processes[0].role = "batch", "trainer"
    worker = run.workers[0]
    worker.samples[0].state = worker.last_state = "gpu"
    worker.ledger.totals = {"gpu": 1.5, "other": 0.5}
    worker.ledger.buckets = {"gpu": Series(1, struct.pack("<2f", 1, 0.5)), "other": Series(2, struct.pack("<f", 0.5))}
    run.payloads = [Payload("batch", "Tensor", 1, 10)]
    save(Recording([run]), path)
    (read,) = load(path).runs
    assert (read.job.mode, read.processes[0].role, read.payloads[0].kind) == ("run", "other", "message")
    assert read.workers[0].samples[0].state == read.workers[0].last_state == "other"
    assert read.workers[0].ledger.totals == {"other": 2.0}
    assert read.workers[0].ledger.buckets["other"].data[:16] == struct.pack("<4f", 0, 1, 1, 0)
