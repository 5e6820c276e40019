"""What is recorded of real graphs, and the causes that follow from it whatever the tasks' times."""

from importlib.metadata import version
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import pandas as pd
import pytest
from msgspec.structs import replace

from diagnose.analyzers.attribution.repeats import find_repeats
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.graphs.building import computed_round_by_round, slow_to_build
from diagnose.analyzers.graphs.held import held_for_reduction
from diagnose.analyzers.graphs.needless_moves import needless_move
from diagnose.analyzers.graphs.piece_sizes import too_small
from diagnose.analyzers.graphs.repeats.rereads import recomputed
from diagnose.analyzers.graphs.repeats.stored_chunks import split_stored_chunks
from diagnose.analyzers.graphs.resizing import resize
from diagnose.analyzers.graphs.uneven import uneven_partitions
from diagnose.fixes.proposals import parse_all, proposals
from diagnose.recording.model import Host
from tests.support.command import run_script
from tests.support.skips import other_version

SOURCE = (Path(__file__).parent / "collections_job.py").read_text()
IS_OLD = int(version("dask").split(".")[0]) < 2025
pytestmark = [pytest.mark.jobs, pytest.mark.skipif(IS_OLD, reason=other_version("its dataframes have no expressions"))]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    result = run_script(tmp_path_factory.mktemp("graphs"), SOURCE)
    assert result.status == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def view(result):
    return View(replace(result.run, hosts=[Host(result.run.hosts[0].name, 2)]))


def line(comment):
    [number] = [n for n, text in enumerate(SOURCE.splitlines(), 1) if text.endswith(f"# {comment}")]
    return number


def operation(view, comment, *calls):
    found = (i for i, each in enumerate(view.run.operations) if each.place.line == line(comment))
    return next(index for index in found if not calls or view.graph[index].call in calls)


def only(view, comment):
    """With no other tasks than those that follow from one line."""
    own = set(view.graph.downstream(operation(view, comment)))
    return View(replace(view.run, tasks=[t for t in view.run.tasks if any(p.operation in own for p in t.parts)]))


def test_keys_are_those_of_a_bare_run(result):
    array = da.ones((600, 10), chunks=(2, 10))
    frame = dd.from_pandas(pd.DataFrame({"key": range(1000), "shop": 1}), npartitions=6)

    assert result.stdout.split() == [array.name, frame._name]


def test_every_task_is_traced_to_a_line_but_those_that_gather_a_result(view):
    untraced = {view.run.groups[task.group].name for task in view.run.tasks if not task.parts}

    assert {name.partition("-")[0] for name in untraced} <= {"finalize", "repartitiontofewer"}
    assert "probe-fault" not in {gap.kind for gap in view.run.gaps}


def test_the_threads_that_convert_a_frame_for_parquet_are_no_workers(view):
    assert view.run.engines == ["dask"]
    assert "Executor.submit" not in {entry.api for entry in view.run.submissions if entry.place.line < line("reread")}


@pytest.mark.parametrize(
    ("comment", "sizes"),
    [
        ("reread", {"partitions": 4}),
        ("tiny chunks", {"partitions": 300, "bytes": 48_000, "max_partition_bytes": 160}),
        ("needless rechunk", {"partitions": 10, "bytes": 1_280_000}),
        ("skewed files", {"median_partition_bytes": 24_000, "max_partition_bytes": 480_000}),
        ("bag", {"partitions": 5, "bytes": None}),
        ("delayed", {"tasks": 3, "partitions": 3, "bytes": 720}),
    ],
)
def test_the_json_has_the_sizes_of_each_line(result, comment, sizes):
    [entry] = [each for each in result.json["building_lines"] if each["location"]["line"] == line(comment)]

    assert {name: entry[name] for name in sizes} == sizes


@pytest.mark.parametrize(
    ("comment", "reason", "edit"),
    [
        ("gzip", "because gzip cannot be split", "Write it as 8 or more files"),
        ("skewed files", "holds 480 kB, where the median is 24 kB", '.repartition(partition_size="1.0MB")'),
        ("split_out", "`totals` is 1 partition", 'totals = sales.groupby("key").sum(split_out=2)'),
        ("hot key", "one value is very common", 'sales["hot"].value_counts()'),
        ("divisions", "the `divisions` are uneven", 'cut = sales.set_index("key")'),
    ],
)
def test_a_lone_or_large_partition_is_traced_to_its_cause(view, comment, reason, edit):
    index = operation(view, f"after {comment}", "map_partitions")
    task, part = max(view.graph.parts[index], key=lambda pair: pair[1].rows)

    cause = uneven_partitions(view, replace(task, parts=[part]))

    assert cause.fix.remedy.place.line == line(comment)
    assert reason in cause.evidence[0]
    assert edit in cause.fix.advice


@pytest.mark.parametrize(
    ("comment", "call", "edit"),
    [
        ("small merge", "merge", 'sales.merge(shops.repartition(npartitions=1), on="key", how="left").compute()'),
        ("small merge as a function", "merge", 'dd.merge(shops.repartition(npartitions=1), sales, on="key").compute()'),
        ("needless sort", "sort_values", "ordered = sales"),
        ("needless rechunk", "rechunk", "columns = rows"),
        ("rechunk of a source", "rechunk", "images = da.zeros((300, 300), chunks=(300, 30))"),
    ],
)
def test_a_needless_move_gets_the_line_as_it_should_read(view, comment, call, edit):
    assert needless_move(view, operation(view, comment, call)).fix.code == edit


def test_unlike_chunks_are_made_alike(view):
    cause = needless_move(view, operation(view, "unlike chunks"))

    assert cause.fix.code in (
        "wide = da.zeros((100, 100), chunks=(100, 20))",
        "tall = da.ones((100, 100), chunks=(20, 100))",
    )


@pytest.mark.parametrize(
    ("comment", "call"),
    [
        ("large merge", "merge"),
        ("needed sort", "sort_values"),
        ("needed index", "set_index"),
        ("larger chunks", "rechunk"),
    ],
)
def test_a_needed_move_is_no_fault(view, comment, call):
    assert needless_move(view, operation(view, comment, call)) is None


def test_an_input_that_is_read_for_each_call_is_a_repeat_though_its_keys_differ(view):
    own = only(view, "reread")
    cause = recomputed(own, find_repeats(own))

    assert "was computed 3 times" in cause.evidence[0]
    assert cause.fix.code == 'trips = dd.read_csv("*.csv").persist()'


def test_a_line_of_several_steps_is_kept_by_its_name(tmp_path):
    script = """
        import dask.array as da
        x = da.random.default_rng(0).random(8_000_000, chunks=2_000_000)
        y = da.sin(x) ** 2
        for limit in (0.1, 0.2, 0.3):
            (y > limit).sum().compute(scheduler="threads", num_workers=1)
    """
    view = View(run_script(tmp_path, script).run)
    for part in (part for task in view.run.tasks for part in task.parts):
        part.seconds = 1.0 if part.kind == "sin" else 0.01

    assert recomputed(view, find_repeats(view)).fix.code == "y = da.sin(x) ** 2\ny = y.persist()"


def test_an_input_that_is_kept_is_no_repeat(view):
    assert not any(part.is_repeat for _, part in view.graph.parts[operation(view, "kept")])


def test_tiny_chunks_get_the_chunks_to_write(view):
    assert too_small(only(view, "tiny chunks"), 100).fix.code == "tiny = da.ones((600, 10), chunks=(74, 10))"


def test_chunks_that_cut_across_the_stored_ones_get_whole_stored_chunks(view):
    cause, _ = split_stored_chunks(only(view, "across the store"))

    assert "read about 6 times" in cause.evidence[0]
    assert cause.fix.code == "across = da.from_array(Store(), chunks=(4, 60), name=False)"


@pytest.mark.parametrize("comment", ["along the store", "one strip", "tiny chunks"])
def test_a_stored_chunk_that_one_chunk_reads_is_no_fault(view, comment):
    assert split_stored_chunks(only(view, comment)) is None


def test_more_chunks_are_made_of_whole_stored_ones(view):
    assert "chunks=(8, 60)" in resize(view, operation(view, "along the store"), 8).code


def test_an_array_of_which_only_a_slice_is_used_is_not_kept_whole(view):
    own = only(view, "one strip")

    assert "cut out the part" in recomputed(own, find_repeats(own)).fix.advice


def test_keeping_the_mask_of_a_filter_does_not_spare_its_table(view):
    table = operation(view, "filtered")
    column, _ = sorted(view.graph.dependents(table))
    [mask] = view.graph.dependents(column)

    assert view.graph.spared_by_keeping(mask) == [mask, column]
    assert view.graph.spared_by_keeping(table) == [table]


def test_many_tasks_that_come_of_a_loop_of_small_graphs_get_advice_for_the_loop(view):
    fix = computed_round_by_round(view)

    assert fix.remedy.place.line == line("for each key")
    assert "a `groupby`" in fix.advice


def test_the_tasks_that_shuffle_one_partition_have_no_peers(view):
    index = operation(view, "shuffle of one", "median")
    own = [replace(task, end=task.start + 1) for task, part in view.graph.parts[index] if "Shuffle" in part.kind]

    assert len(own) > 1
    assert View(replace(view.run, tasks=own)).shape.stragglers


def test_data_that_waits_for_its_own_mean_is_held_only_if_it_fills_the_memory(view):
    own = only(view, "tiny chunks")

    assert held_for_reduction(own, 50_000).fix.code == "mean = tiny.mean(axis=0).compute()"
    assert held_for_reduction(own, 5_000_000) is None


def test_fix_makes_the_edit_that_the_advice_shows(view):
    [source] = parse_all({Path("job.py"): SOURCE.encode()})
    moves = [("small merge", "merge"), ("needless rechunk", "rechunk"), ("rechunk of a source", "rechunk")]
    causes = [needless_move(view, operation(view, *each)) for each in moves]
    reread = only(view, "reread")
    causes += [too_small(only(view, "tiny chunks"), 50), recomputed(reread, find_repeats(reread))]

    for fix in (cause.fix for cause in causes):
        edits = next(proposals(fix.remedy, view.run, {fix.remedy.place.file: source}))
        assert fix.code in edits[0].content.decode()


def test_one_call_that_reads_many_files_is_not_taken_for_a_loop(tmp_path):
    script = """
        import pathlib, dask.bag as db
        for n in range(1600):
            pathlib.Path(f"{n}.txt").write_text("a")
        db.read_text("*.txt").count().compute(scheduler="threads", num_workers=2)
    """
    view = View(run_script(tmp_path, script).run)
    view.task_s = 0.0  # So that building it is what takes the time, on any machine.

    cause, _ = slow_to_build(view)

    assert cause.fix.code.startswith('db.read_text("*.txt", files_per_partition=200)')
