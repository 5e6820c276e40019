"""What `attach` costs: how soon it reports on a large cluster, and how much of a busy one's CPU time it takes.

python -m benchmarks.attach_scale report [--workers 500]
python -m benchmarks.attach_scale throughput [--rounds 6] [--task-ms 20]
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.busy_cluster import work

ATTACH = [sys.executable, "-m", "diagnose", "attach"]


class Cluster(NamedTuple):
    process: subprocess.Popen[str]
    address: str

    def ask(self) -> list[float]:
        print(file=self.process.stdin, flush=True)
        return [float(word) for word in self.process.stdout.readline().split()]


class Report(NamedTuple):
    seconds: float
    workers: int
    lag_s: float
    step_s: float


@contextlib.contextmanager
def cluster_of(module: str, argument: int) -> Iterator[Cluster]:
    command = [sys.executable, "-m", f"benchmarks.{module}", str(argument)]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **streams) as process:
        try:
            yield Cluster(process, process.stdout.readline().strip())
        finally:
            for each in family_of(process.pid):
                each.kill()


def family_of(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_of(pid: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family_of(pid))


def time_the_report(cluster: Cluster, seconds: float, *options: str) -> Report:
    """From the start of the command to its end."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*ATTACH, cluster.address, "--duration", str(seconds), "--json", "-", *options]
        began = time.monotonic()
        report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
        return Report(time.monotonic() - began, len(report["workers"]), *cluster.ask())


def report(workers: int, seconds: float) -> None:
    with cluster_of("large_cluster", workers) as cluster:
        for options in ((), ("--read-only",)):
            took = time_the_report(cluster, seconds, *options)
            print(
                f"{' '.join(options) or 'probe':12} {took.workers} workers in {took.seconds:.1f} s; the scheduler's "
                f"longest step took {took.step_s:.3f} s, and its longest lag was {took.lag_s:.3f} s"
            )


@contextlib.contextmanager
def watching(address: str) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*ATTACH, address, "--duration", "600"], cwd=folder, **streams) as process:
            line = process.stderr.readline()
            assert line.startswith("Watching"), line
            yield process.pid
            os.kill(process.pid, signal.SIGINT)
            process.communicate()


def one_round(watched: Cluster, bare: Cluster, seconds: float) -> tuple[float, float]:
    """The share of the throughput that is lost: on the cluster, and with diagnose's own process."""

    def read(watcher: int) -> list[float]:
        sides = [(*side.ask(), cpu_of(side.process.pid)) for side in (watched, bare)]
        return [*sides[0], *sides[1], cpu_of(watcher)]

    with watching(watched.address) as watcher:
        before = read(watcher)
        time.sleep(seconds)
        tasks, total, bare_tasks, bare_total, own = (b - a for a, b in zip(before, read(watcher), strict=True))
    usual = bare_tasks / bare_total
    return 1 - tasks / total / usual, 1 - tasks / (total + own) / usual


def throughput(rounds: int, task_ms: float, seconds: float) -> None:
    """A cluster that fills its cores finishes tasks in proportion to the share of its CPU time that goes to them.

    Two like clusters run at the same moment, and each is the watched one in every other round.
    """
    steps = int(task_ms * 1000 / work(1_000_000))
    with cluster_of("busy_cluster", steps) as first, cluster_of("busy_cluster", steps) as second:
        pairs = [(first, second), (second, first)]
        results = [one_round(*pairs[number % 2], seconds) for number in range(rounds)]
    for name, lost in zip(("on the cluster", "with diagnose itself"), zip(*results, strict=True), strict=True):
        print(f"throughput lost {name}: median {statistics.median(lost):.1%} ({', '.join(f'{x:.1%}' for x in lost)})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["report", "throughput"])
    parser.add_argument("--workers", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--task-ms", type=float, default=20)
    parser.add_argument("--seconds", type=float, default=10, help="the length of a watch")
    given = parser.parse_args()
    # SIGINT ends each watch. A shell's background job ignores it, and so would our children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if given.what == "report":
        report(given.workers, given.seconds)
    else:
        throughput(given.rounds, given.task_ms, given.seconds)
