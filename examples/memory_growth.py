"""A cache keeps the 4 MB that each task reads. `fixed` empties it when a task is done."""

import hashlib
import sys
from functools import cache
from multiprocessing import Pool


@cache  # culprit
def read_scan(number):
    return bytes([number]) * 4_000_000


def fingerprint(number):
    digests = {hashlib.new(name, read_scan(number)).digest() for name in ("md5", "sha512", "sha3_512", "blake2b")}
    if "fixed" in sys.argv:
        read_scan.cache_clear()
    return min(digests)


if __name__ == "__main__":
    with Pool(2) as pool:
        print(len(set(pool.imap_unordered(fingerprint, range(100)))))
