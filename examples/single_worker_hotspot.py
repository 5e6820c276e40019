"""Every simulation is pinned to the first worker. `fixed` lets Dask choose."""

import random
import sys

from distributed import Client


def simulate(seed):
    rng = random.Random(seed)
    return sum(rng.random() ** 2 + rng.random() ** 2 < 1 for _ in range(800_000)) / 200_000


if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        allowed = None if "fixed" in sys.argv else sorted(client.nthreads())[:1]
        futures = client.map(simulate, range(28), workers=allowed)  # culprit
        print("pi is about", round(sum(client.gather(futures)) / 28, 3))
