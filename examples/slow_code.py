"""Each word is looked up in a list of 20,000. `fixed` makes a set of them."""

import sys
from multiprocessing import Pool

KNOWN = [f"word{number}" for number in range(20_000)]
if "fixed" in sys.argv:
    KNOWN = set(KNOWN)


def count_unknown(page):
    unknown = 0
    for number in range(page * 400, (page + 1) * 400):
        word = f"term{sum(range(number % 3_000))}"
        if word not in KNOWN:  # culprit
            unknown += 1
    return unknown


if __name__ == "__main__":
    with Pool(2) as pool:
        print(sum(pool.map(count_unknown, range(32), chunksize=1)))
