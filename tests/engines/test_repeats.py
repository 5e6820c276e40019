"""A pool's calls are repeats if function, arguments and result are all the same."""

import pickle
import random
from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from diagnose.analyzers.attribution.repeats import find_repeats
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.collectors.probe.inspection.checksums import Checksummer, UnreadableError
from tests.support.command import run_script

JOB = """
import random, time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Pool
from joblib import Parallel, delayed
def pure(n):
    time.sleep(0.005)
    return f"secret-{n}"
def in_executor(n): return pure(n)
def in_joblib(n): return pure(n)
def fresh(n): return pure(n)
def drawn(n): return pure(n), random.random()
def effect(n): pure(n)
def benchmark(n): return pure(n)
if __name__ == "__main__":
    with Pool(2) as pool, ProcessPoolExecutor(2) as executor:
        for turn in range(2):
            pool.map(pure, range(turn, turn + 12), 3)
            pool.map(fresh, range(12 * turn, 12 * turn + 12))
            pool.map(drawn, range(12))
            pool.map(effect, range(12))
            pool.map(benchmark, [1] * 12)
            list(executor.map(in_executor, range(12)))
            Parallel(2, batch_size=2)(delayed(in_joblib)(n) for n in range(12))
        pool.close(); pool.join()
"""


@dataclass
class Point:
    x: float


def test_only_the_same_call_with_the_same_result_is_a_repeat(tmp_path):
    run = run_script(tmp_path, JOB).run

    assert {run.groups[repeat.task.group].name for repeat in find_repeats(Timeline(run))} == {
        "pure",
        "in_executor",
        "in_joblib",
    }
    assert "secret-1" not in repr(run)


VALUES = [1, 1.0, "1", [1, 2], [[1], 2], {"a": 1}, {"a": 2}, range(3), Point(1), Point(2), Path("a"), Path("b")]
VALUES += [np.arange(4), np.arange(4).reshape(2, 2), np.float32(1), partial(max, 1), partial(min, 1)]


@pytest.mark.quick
def test_checksums_tell_values_apart_and_agree_on_copies():
    def checksums():
        return [Checksummer().of(value) for value in pickle.loads(pickle.dumps(VALUES))]

    assert len(set(checksums())) == len(VALUES)
    assert checksums() == checksums()


@pytest.mark.quick
@pytest.mark.parametrize("value", [random.Random(0), deque([1]), np.zeros(10**6), [[n] for n in range(500)]], ids=type)
def test_hidden_state_and_large_values_have_no_checksum(value):
    with pytest.raises(UnreadableError):
        Checksummer().of(value)
