"""A cluster with an endless job, for attach_scale.py: `python busy_cluster.py STEPS PROGRESS_FILE`."""

import sys
from pathlib import Path

from distributed import Client, LocalCluster, as_completed

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def work(steps):
    return sum(step * step for step in range(steps))


def keep_busy(steps, progress):
    with LocalCluster(threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        print(cluster.scheduler_address, flush=True)
        pending = as_completed([client.submit(work, steps, pure=False) for _ in range(8 * len(cluster.workers))])
        for _ in pending:
            progress.write(b".")
            pending.add(client.submit(work, steps, pure=False))


if __name__ == "__main__":
    with Path(sys.argv[2]).open("wb", buffering=0) as file:
        keep_busy(int(sys.argv[1]), file)
