"""The jobs that overhead.py times: `python workloads.py NAME [SCALE]` prints when its work began and ended."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
SCALE = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0


def scaled(count):
    return max(int(count * SCALE), 1)


def count_primes(start):
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(start, start + 20_000))


def cpu_pool():
    with multiprocessing.Pool(CORES) as pool:
        pool.map(count_primes, [1_000_000] * scaled(130 * CORES), chunksize=1)


def crowded_pool():
    with multiprocessing.Pool(32 * CORES) as pool:
        pool.map(count_primes, [1_000_000] * scaled(260 * CORES), chunksize=1)


def increment(number):
    return number + 1


def tiny_tasks():
    with multiprocessing.Pool(CORES) as pool:
        sum(pool.imap_unordered(increment, range(scaled(500_000))))


def tiny_futures():
    with ProcessPoolExecutor(CORES) as executor:
        sum(executor.map(increment, range(scaled(100_000))))


def tiny_submits():
    with multiprocessing.Pool(CORES) as pool:
        results = [pool.apply_async(increment, (number,)) for number in range(scaled(200_000))]
        sum(result.get() for result in results)


def tiny_thread_futures():
    with ThreadPoolExecutor(CORES) as executor:
        futures = [executor.submit(increment, number) for number in range(scaled(500_000))]
        sum(future.result() for future in futures)


def tiny_thread_tasks():
    with ThreadPool(CORES) as pool:
        sum(pool.imap(increment, range(scaled(3_000_000))))


def drain(items):
    while items.get() is not None:
        pass


def tiny_items():
    items = multiprocessing.Queue(1_000)
    consumer = multiprocessing.Process(target=drain, args=(items,))
    consumer.start()
    for number in range(scaled(1_000_000)):
        items.put(number)
    items.put(None)
    consumer.join()


def large_payloads():
    with multiprocessing.Pool(CORES) as pool:
        sum(pool.imap_unordered(len, (bytes(20_000_000) for _ in range(scaled(400)))))


def add_under_lock(lock, total, times):
    for _ in range(times):
        with lock:
            total.value += 1


def locks():
    arguments = (multiprocessing.Lock(), multiprocessing.RawValue("l"), scaled(8_000_000))
    processes = [multiprocessing.Process(target=add_under_lock, args=arguments) for _ in range(CORES)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


def on_cluster(job):
    from distributed import Client, performance_report

    with Client(n_workers=CORES, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        if "PERFORMANCE_REPORT" not in os.environ:
            return job(client)
        with performance_report(os.environ["PERFORMANCE_REPORT"]):
            return job(client)


def dask_tiny_tasks():
    on_cluster(lambda client: client.gather(client.map(increment, range(scaled(20_000)))))


def dask_long_tasks():
    starts = range(1_000_000, 1_000_000 + scaled(20) * CORES)
    on_cluster(lambda client: client.gather(client.map(lambda start: sum(map(count_primes, [start] * 10)), starts)))


def dask_array():
    import dask.array as da

    values = da.random.default_rng(0).normal(size=(scaled(160_000), 4_000), chunks=(1_000, 4_000))
    on_cluster(lambda client: da.sin(values).std(axis=0).compute())


def settle(rounds):
    x = 0.1
    for _ in range(rounds):
        previous, x = x, 3.9 * x * (1 - x)
        if abs(x - previous) < 1e-300:
            break
    return x


def tight_loop():
    with multiprocessing.Pool(CORES) as pool:
        pool.map(settle, [scaled(160_000_000)] * CORES)


def empty():
    pass


WORKLOADS = [
    empty,
    cpu_pool,
    crowded_pool,
    tiny_tasks,
    tiny_futures,
    tiny_submits,
    tiny_thread_futures,
    tiny_thread_tasks,
    tiny_items,
    large_payloads,
    locks,
    dask_tiny_tasks,
    dask_long_tasks,
    dask_array,
    tight_loop,
]

if __name__ == "__main__":
    began = time.monotonic()
    {workload.__name__: workload for workload in WORKLOADS}[sys.argv[1]]()
    print(f"\nspan {began} {time.monotonic()}", flush=True)
