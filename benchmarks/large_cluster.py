"""A scheduler with hundreds of workers, for attach_scale.py: `python -m benchmarks.large_cluster WORKERS`.

It prints its address. For each line on its input it prints the scheduler's longest lag and longest step since the last.
The workers share a second process, and each has tasks that sleep. So they also pause together, and a lag may be the
scheduler's own work on all their messages at once.
"""

import asyncio
import gc
import logging
import multiprocessing
import resource
import sys
import threading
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


async def note_lags(lags: list[float]) -> None:
    while True:
        began = time.monotonic()
        await asyncio.sleep(TICK_S)
        lags.append(time.monotonic() - began - TICK_S)


def note_steps(steps: list[float]) -> None:
    """The CPU time of each callback of the event loop, during which the scheduler can do nothing else.

    Less garbage collection: a full one takes as long as 0.25 s in this scheduler, also when nobody watches it.
    """
    run, collecting_s, loop_thread = asyncio.Handle._run, 0.0, threading.get_ident()

    def note_collection(phase: str, _: object) -> None:
        nonlocal collecting_s
        if threading.get_ident() == loop_thread:
            collecting_s += time.thread_time() if phase == "stop" else -time.thread_time()

    def timed(handle: asyncio.Handle) -> None:
        began = time.thread_time() - collecting_s
        run(handle)
        steps[0] = max(steps[0], time.thread_time() - collecting_s - began)

    gc.callbacks.append(note_collection)
    asyncio.Handle._run = timed


async def schedule(workers: int) -> None:
    async with Scheduler(port=0, **LOOPBACK) as scheduler:
        arguments = scheduler.address, workers
        multiprocessing.get_context("spawn").Process(target=run_workers, args=arguments, daemon=True).start()
        while not all(worker.processing for worker in scheduler.workers.values()) or not scheduler.tasks:
            await asyncio.sleep(0.1)
        lags, steps = [0.0], [0.0]
        noting = asyncio.create_task(note_lags(lags))
        note_steps(steps)
        print(scheduler.address, flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(max(lags), steps[0], flush=True)
            lags[:] = steps[:] = [0.0]
        noting.cancel()


if __name__ == "__main__":
    prepare()
    asyncio.run(schedule(int(sys.argv[1])))
