"""An external program's CPU time belongs to the thread that started it and waits."""

from collections import defaultdict

import numpy as np

from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.assembly.waits.restating import Array, as_array, as_series, restate
from diagnose.recording.model import Process, Run, Series, Thread, Worker, queued_per_cpu_s

_FULL = 0.85  # Of the cores. With less in use, a program that does not run is blocked, and not queued.
_COMPUTES = 0.1  # Of its life. A program that uses less CPU time is blocked, however full the cores are.


def credit_threads(run: Run, started: dict[tuple[int, str], NamedBuckets[str]]) -> None:
    """`started` has the programs of each thread, by its process and name."""
    below = _descendants(run.processes)
    by_process: defaultdict[int, dict[str, NamedBuckets[str]]] = defaultdict(dict)
    for (index, name), totals in started.items():
        by_process[index][name] = totals
    # Children first: a parent's count includes theirs.
    for index in sorted(by_process, reverse=True):
        _add_unseen_cpu(run, index, list(by_process[index].values()), below[index])
    used = as_array(*(process.cpu for process in run.processes))
    is_full = (used > _FULL * sum(host.cores for host in run.hosts) * run.bucket_s).astype(float)
    with_workers = {worker.process for worker in run.workers}
    for index, threads in by_process.items():
        # A program with workers of its own has ledgers of its own.
        if not with_workers.isdisjoint(below[index]):
            continue
        queued_share = queued_per_cpu_s([run.processes[child] for child in below[index]])
        for name, totals in threads.items():
            if owner := _owner(run, index, name):
                _credit(owner, totals.series(run.bucket_s), queued_share, is_full)


def _credit(owner: Worker | Thread, programs: dict[str, Series], queued_share: float, is_full: Array) -> None:
    cpu, running = as_array(programs.get("cpu_s")), as_array(programs.get("seconds"))
    off_core = (running - cpu) * is_full * (cpu > _COMPUTES * running)
    restate(owner, cpu, "io", "compute")
    restate(owner, np.maximum(off_core, cpu * queued_share), "io", "cpu_wait")
    owner.cpu_s = (owner.cpu_s or 0.0) + float(cpu.sum())


def _descendants(processes: list[Process]) -> defaultdict[int, set[int]]:
    indexes = {(process.host, process.pid): index for index, process in enumerate(processes)}
    below: defaultdict[int, set[int]] = defaultdict(set)
    for index, process in enumerate(processes):
        ancestor = indexes.get((process.host, process.parent_pid or 0))
        while ancestor is not None and index not in below[ancestor]:
            below[ancestor].add(index)
            ancestor = indexes.get((process.host, processes[ancestor].parent_pid or 0))
    return below


def _add_unseen_cpu(run: Run, index: int, threads: list[NamedBuckets[str]], below: set[int]) -> None:
    """Brief programs come and go between two looks from outside. Their CPU time then counts as their parent's."""
    parent = run.processes[index]
    counted = as_array(*(totals.buckets["cpu_s"].series(run.bucket_s) for totals in threads))
    seen = as_array(*(run.processes[child].cpu for child in below))
    unseen_s = float(counted.sum() - seen.sum())
    if unseen_s > 0:
        missing = np.maximum(counted - seen, 0)
        parent.cpu = as_series(as_array(parent.cpu) + missing * unseen_s / missing.sum())
        parent.cpu_s = (parent.cpu_s or 0.0) + unseen_s


def _owner(run: Run, process: int, name: str) -> Worker | Thread | None:
    """The thread of that name; a worker that is a whole process goes by another."""
    workers = [worker for worker in run.workers if worker.process == process]
    threads = [thread for thread in run.threads if thread.process == process]
    owners: list[Worker | Thread] = [*workers, *threads]
    named = [owner for owner in owners if owner.name == name]
    return next(iter(named or [worker for worker in workers if not worker.is_thread]), None)
