"""A scheduler with hundreds of workers, for attach_scale.py: `python -m benchmarks.large_cluster WORKERS`.

It prints its address. For each line on its input it prints the scheduler's longest stall since the last, on the clock
and in CPU time. The workers share a second process, and each has tasks that sleep.
"""

import asyncio
import logging
import multiprocessing
import resource
import sys
import time

import dask.config
from distributed import Client, Scheduler, Worker

from benchmarks.busy_cluster import LOOPBACK

# Hundreds of workers' own timers would fill the one core that a process can use.
ONE_PROCESS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.limit": "60s",
    "distributed.worker.memory.monitor-interval": "10s",
}
TICK_S = 0.005


def prepare() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    dask.config.set(ONE_PROCESS)
    logging.disable(logging.WARNING)  # Each worker would log its start.


async def work(address: str, workers: int) -> None:
    layout = {"nthreads": 1, "memory_limit": 0, "dashboard": False, **LOOPBACK}
    started = await asyncio.gather(*(Worker(address, **layout) for _ in range(workers)))
    async with Client(address, asynchronous=True) as client:
        futures = client.map(time.sleep, [5.0] * (10 * workers), pure=False)
        await started[0].finished()
        del futures


def run_workers(address: str, workers: int) -> None:
    prepare()
    asyncio.run(work(address, workers))


async def note_stalls(stalls: list[tuple[float, float]]) -> None:
    while True:
        began, cpu_before = time.monotonic(), time.process_time()
        await asyncio.sleep(TICK_S)
        stalls.append((time.monotonic() - began - TICK_S, time.process_time() - cpu_before))


async def schedule(workers: int) -> None:
    async with Scheduler(port=0, **LOOPBACK) as scheduler:
        arguments = scheduler.address, workers
        multiprocessing.get_context("spawn").Process(target=run_workers, args=arguments, daemon=True).start()
        while not all(worker.processing for worker in scheduler.workers.values()) or not scheduler.tasks:
            await asyncio.sleep(0.1)
        stalls: list[tuple[float, float]] = []
        noting = asyncio.create_task(note_stalls(stalls))
        print(scheduler.address, flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(*map(max, zip(*stalls, strict=True)), flush=True)
            stalls.clear()
        noting.cancel()


if __name__ == "__main__":
    prepare()
    asyncio.run(schedule(int(sys.argv[1])))
