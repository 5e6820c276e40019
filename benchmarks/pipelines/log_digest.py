"""One pool, three steps: parse a log, score its sessions, pack it. pandas sums up in between."""

import sys
import zlib
from functools import partial
from multiprocessing import Pool

import pandas as pd

FAULTS = [
    (["scheduler-overhead"], "pool.imap(parse", "pool.imap(parse"),
    (["communication-overhead"], "partial(score", "partial(score"),
]
WEIGHTS = {f"/page/{number}": number % 17 for number in range(60_000)}


def prepare():
    pass


def parse(line):
    user, page, size = line.split()
    return int(user), page, int(size)


def score(pages, weights=WEIGHTS):
    return sum(weights[page] * turn for page in pages for turn in range(100))


def pack(day):
    text = " ".join(str(number * day % 9973) for number in range(500_000))
    return len(zlib.compress(text.encode(), 9))


def main(slow):
    lines = [f"{number % 150} /page/{number * 7 % 60_000} {number % 900}" for number in range(60_000)]
    with Pool(2) as pool:
        records = list(pool.imap(parse, lines, chunksize=1 if slow else 2_000))
        sessions = pd.DataFrame(records, columns=["user", "page", "size"]).groupby("user").page.agg(list)
        scores = pool.map(partial(score, weights=WEIGHTS) if slow else score, sessions, chunksize=1)
        sizes = pool.map(pack, range(1, 41), chunksize=1)
    print(sum(scores), sum(sizes))


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
