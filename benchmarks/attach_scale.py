"""What `attach` costs: how soon it reports on a large cluster, and how much a busy job slows while it watches.

python -m benchmarks.attach_scale report [--workers 500]
python -m benchmarks.attach_scale throughput [--rounds 6] [--task-ms 20]
"""

import argparse
import asyncio
import contextlib
import json
import logging
import math
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import dask.config
from distributed import Client, Scheduler, Worker

from benchmarks.busy_cluster import LOOPBACK, work
from benchmarks.turns import seconds_had, take_turns

# Hundreds of workers' own timers would fill the one core that a process can use.
ONE_PROCESS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.limit": "60s",
    "distributed.worker.memory.monitor-interval": "10s",
}


@contextlib.contextmanager
def watching(address: str, folder: str, *options: str) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "diagnose", "attach", address, "--duration", "600", "--json", "report.json"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *options], cwd=folder, start_new_session=True, **streams) as process:
        line = process.stderr.readline()
        assert line.startswith("Watching"), line
        yield process
        process.send_signal(signal.SIGINT)
        process.communicate()


def time_the_report(address: str, seconds: float, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        with watching(address, folder, *options) as process:
            ready = time.monotonic()
            time.sleep(seconds)
            ended = time.time()
            os.kill(process.pid, signal.SIGINT)
            process.wait()
        # By the file's time, since this thread shares its GIL with the cluster and may wake late.
        took = Path(folder, "report.json").stat().st_mtime - ended
        report = json.loads(Path(folder, "report.json").read_text())
    print(
        f"{' '.join(options) or 'probe':12} watching after {ready - began:.1f} s; report {took:.1f} s after the end; "
        f"{len(report['workers'])} workers; verdict {report['verdict']}"
    )


async def report(workers: int, seconds: float) -> None:
    """All workers live in this process, and each has a task that sleeps."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    dask.config.set(ONE_PROCESS)
    logging.disable(logging.WARNING)  # Each worker would log its start and its cancelled task.
    async with Scheduler(port=0, **LOOPBACK) as scheduler:
        layout = {"nthreads": 1, "memory_limit": 0, "dashboard": False, **LOOPBACK}
        started = await asyncio.gather(*(Worker(scheduler.address, **layout) for _ in range(workers)))
        async with Client(scheduler.address, asynchronous=True) as client:
            futures = client.map(time.sleep, [5.0] * (20 * workers), pure=False)
            for options in ((), ("--read-only",)):
                await asyncio.to_thread(time_the_report, scheduler.address, seconds, *options)
            del futures
        await asyncio.gather(*(worker.close(executor_wait=False) for worker in started))


@contextlib.contextmanager
def busy_cluster(steps: int) -> Iterator[tuple[int, str, Path]]:
    """Its process group, its address, and the file that grows by a byte with each finished task."""
    with tempfile.NamedTemporaryFile() as progress:
        command = [sys.executable, str(Path(__file__).with_name("busy_cluster.py")), str(steps), progress.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
            try:
                yield process.pid, process.stdout.readline().strip(), Path(progress.name)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def rates_in_turns(sides: list[list[int]], progress: list[Path], seconds: float) -> list[float]:
    """Tasks a second, of each side."""
    marks: list[list[int]] = [[] for _ in sides]
    end = time.monotonic() + len(sides) * seconds

    def is_over(side: int) -> bool:
        marks[side].append(progress[side].stat().st_size)  # Read while all sides are stopped.
        return time.monotonic() > end

    turns = take_turns(sides, is_over)
    return [(done[-1] - done[0]) / seconds_had(had, 0, math.inf) for done, had in zip(marks, turns, strict=True)]


def throughput(rounds: int, task_ms: float, seconds: float) -> None:
    """Two like clusters take turns, and each is the watched one in every other round.

    Here diagnose shares the job's cores, which it need not do.
    """
    steps = int(task_ms * 1000 / timeit.timeit(lambda: work(1_000_000), number=1))
    ratios = []
    with busy_cluster(steps) as first, busy_cluster(steps) as second:
        for number in range(rounds):
            (group, address, done), (bare_group, _, bare_done) = (first, second) if number % 2 else (second, first)
            with tempfile.TemporaryDirectory() as folder, watching(address, folder) as watcher:
                watched, bare = rates_in_turns([[group, watcher.pid], [bare_group]], [done, bare_done], seconds)
            ratios.append(watched / bare)
    spread = ", ".join(f"{ratio:.3f}" for ratio in sorted(ratios))
    print(
        f"throughput watched / bare: median {statistics.median(ratios):.3f} ({spread}); bare {bare:.0f} tasks a second"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["report", "throughput"])
    parser.add_argument("--workers", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--task-ms", type=float, default=20)
    parser.add_argument("--seconds", type=float, default=10, help="the length of a watch")
    given = parser.parse_args()
    if given.what == "report":
        asyncio.run(report(given.workers, given.seconds))
    else:
        throughput(given.rounds, given.task_ms, given.seconds)
