"""pyarrow in an executor: convert the regions' files, weight each wave, then check every file."""

import hashlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FAULTS = [
    (["straggler"], "executor.map(convert", "executor.map(convert"),
    (["starvation"], "executor.submit(weight", "executor.submit(weight"),
]
ROWS = [100_000] * 12 + [5_000_000]


def prepare():
    pass


def convert(region, rows):
    answers = np.random.default_rng(region).integers(0, 10_000, rows)
    table = pa.table({"answer": answers, "code": [f"{answer:05}-{answer % 7}" for answer in answers.tolist()]})
    pq.write_table(table, f"region-{region}.parquet")
    return rows


def weight(wave):
    weights = np.random.default_rng(wave).random(200_000)
    for _ in range(50):
        weights = np.sqrt(np.sin(weights) + 1)
    return float(weights.mean())


def checksum(salt):
    return hashlib.pbkdf2_hmac("sha256", Path("region-0.parquet").read_bytes(), bytes(salt), 500_000).hex()


def main(slow):
    sizes = ROWS if slow else [100_000] * (sum(ROWS) // 100_000)
    with ProcessPoolExecutor(2) as executor:
        rows = sum(executor.map(convert, range(len(sizes)), sizes))
        if slow:
            means = [executor.submit(weight, wave).result() for wave in range(24)]
        else:
            means = list(executor.map(weight, range(24)))
        sums = list(executor.map(checksum, range(16)))
    print(rows, round(sum(means), 6), sums[0][:8])


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
