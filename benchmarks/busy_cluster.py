"""A cluster with an endless job, for attach_scale.py: `python -m benchmarks.busy_cluster STEPS`.

It prints its address. For each line on its input it prints the CPU time of its finished tasks.
"""

import sys
import threading
import time

from distributed import Client, LocalCluster, as_completed

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def work(steps):
    began = time.thread_time()
    sum(step * step for step in range(steps))
    return time.thread_time() - began


def answer(spent):
    for _ in sys.stdin:
        print(sum(spent), flush=True)


def keep_busy(steps):
    spent = []
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        futures = [client.submit(work, steps, pure=False) for _ in range(8)]
        pending = as_completed(futures, with_results=True)
        threading.Thread(target=answer, args=(spent,), daemon=True).start()
        print(cluster.scheduler_address, flush=True)
        for _, seconds in pending:
            spent.append(seconds)
            pending.add(client.submit(work, steps, pure=False))


if __name__ == "__main__":
    keep_busy(int(sys.argv[1]))
