"""What counts as the same result, and as faster."""

import pytest

from diagnose.fixes.proof.sameness import Reference, Result
from diagnose.fixes.proof.speed import is_faster

WITH_CLOCK = "start = time.perf_counter()"


def result(stdout: str = "", files: dict[str, str] | None = None, status: int = 0) -> Result:
    return Result(status, 4.0, stdout, files or {})


def reference(first: str, second: str, source: str = WITH_CLOCK, tolerance: float = 0.0) -> Reference:
    return Reference(result(first), result(second), source, tolerance)


@pytest.mark.parametrize(
    ("first", "second", "trial"),
    [
        ("sum 7 in 3.12 s", "sum 7 in 3.25 s", "sum 7 in 0.98 s"),
        ("sum 7\ntook 3.1s", "sum 7\ntook 3.1s", "sum 7\ntook 0.9s"),
        ("sum 7\ntook 3.106 s", "sum 7\ntook 3.106 s", "sum 7\ntook 0.903 s"),
        ('{"sum": 7, "elapsed": 3.1211}', '{"sum": 7, "elapsed": 3.2}', '{"sum": 7, "elapsed": 0.91}'),
        ("sum 7, 310 items/s", "sum 7, 322 items/s", "sum 7, 1,010 items/s"),
        ("12:00:01 sum 7", "12:00:05 sum 7", "12:01:00 sum 7"),
        ("sum 7 in tmpab12cd_4", "sum 7 in tmpzz12cd_9", "sum 7 in tmp00000000"),
        ("sum 7\nb\nc", "b\nsum 7\nc", "c\nb\nsum 7"),
    ],
)
def test_what_varies_by_itself_is_overlooked_and_nothing_else(first, second, trial):
    learned = reference(first, second)
    assert learned.variation is None
    assert learned.difference(result(trial)) is None
    assert "the output" in learned.difference(result(trial.replace("7", "8")))


@pytest.mark.parametrize(
    ("first", "second", "source"),
    [
        ("pi is 3.1412", "pi is 3.1398", WITH_CLOCK),
        ("mean wait 1.52 s", "mean wait 1.49 s", "no clock"),
        ("mean wait 152.0 s", "mean wait 149.5 s", WITH_CLOCK),
    ],
)
def test_a_random_result_cannot_be_compared(first, second, source):
    assert reference(first, second, source).variation == f"the output (`{first}` became `{second}`)"


def test_a_steady_duration_is_a_result():
    assert reference("mean lap 1.5 s", "mean lap 1.5 s").difference(result("mean lap 1.4 s"))


def test_a_steady_order_must_stay():
    assert reference("a\nb", "a\nb").difference(result("b\na"))


def test_floats_are_exact_unless_a_tolerance_is_given():
    assert reference("0.30000000000000004", "0.30000000000000004").difference(result("0.3"))
    tolerant = reference("1000000000001 0.30000000000000004", "1000000000001 0.3", tolerance=1e-9)
    assert tolerant.variation is None
    assert tolerant.difference(result("1000000000001 0.31"))
    assert tolerant.difference(result("1000000000002 0.3"))


def test_files_and_the_status_count():
    learned = Reference(result("", {"out.csv": "1"}), result("", {"out.csv": "1"}), "")
    assert not learned.proves_nothing
    assert learned.difference(result("", {"out.csv": "2"})) == "the file `out.csv`"
    assert learned.difference(result()) == "which files are written (`out.csv`)"
    assert learned.difference(result("", {"out.csv": "1"}, status=1)) == "the exit status (0 became 1)"


def test_a_file_may_be_named_after_the_time():
    first, second, trial = (result("", {f"run-20260101_12000{n}.txt": "7"}) for n in range(3))
    assert Reference(first, second, "").difference(trial) is None


@pytest.mark.parametrize("printed", ["", "done\n", "Finished in 3.1 s\n"])
def test_no_output_proves_nothing(printed):
    assert reference(printed, printed, WITH_CLOCK + '; print("done")').proves_nothing


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([4.0, 4.1, 4.2], [2.0, 2.1, 2.2], True),
        ([4.0, 4.1, 4.2], [3.8, 3.9, 3.9], False),
        ([0.2, 0.2, 0.2], [0.15, 0.15, 0.15], False),
        ([4.0, 5.0, 5.0], [3.0, 3.9, 3.0], None),
        ([4.0, 5.0, 5.0, 5.0, 5.0], [3.0, 3.9, 3.0, 3.0, 3.0], True),
        ([3.0, 4.0, 5.0], [2.9, 3.4, 4.9], False),
    ],
)
def test_only_a_gain_beyond_the_noise_counts(before, after, verdict):
    assert is_faster(before, after) is verdict
