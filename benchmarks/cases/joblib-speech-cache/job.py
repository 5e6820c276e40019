import fcntl
import lzma
import random
import sys
import tempfile
from pathlib import Path

from joblib import Parallel, delayed

SHARDS = 32


def pack(shard):
    samples = bytes(random.Random(shard).choices(range(24), k=250_000))
    return lzma.compress(samples, preset=3)


def cached_shard(cache, shard, lock_name):
    entry = cache / f"{shard}.xz"
    with (cache / lock_name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            entry.write_bytes(pack(shard))
    return entry.stat().st_size


def main(variant):
    locks = ["cache.lock" if variant == "slow" else f"{shard}.lock" for shard in range(SHARDS)]
    with tempfile.TemporaryDirectory() as folder:
        sizes = Parallel(n_jobs=2)(delayed(cached_shard)(Path(folder), n, locks[n]) for n in range(SHARDS))
    print(len(sizes), "shards cached,", sum(sizes), "bytes")


if __name__ == "__main__":
    main(sys.argv[1])
