"""A worker on each core, and each lets BLAS start a thread for every core. `fixed` allows it one."""

import os
import sys
from multiprocessing import get_context

import numpy as np


def solve(seed):
    matrix = np.random.default_rng(seed).random((250, 250))
    return sum(np.linalg.inv(matrix + shift * np.eye(250))[0, 0] for shift in range(1, 9))  # culprit


if __name__ == "__main__":
    cores = os.cpu_count()
    os.environ["OPENBLAS_NUM_THREADS"] = "1" if "fixed" in sys.argv else str(cores)
    with get_context("spawn").Pool(cores) as pool:
        print(round(sum(pool.map(solve, range(30 * cores), chunksize=1)), 3))
